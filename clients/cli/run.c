#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "clients/cli/annotations.h"
#include "clients/cli/commands.h"
#include "clients/cli/paths.h"
#include "clients/cli/supervisor/postmortem.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/stand_in.h"
#include "clients/cli/supervisor/supervisor.h"
#include "clients/cli/terminal.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct run {
	const char *output; // a file or a folder; NULL for the current folder
	string_list annotations;
	bool json;
	struct arena arena;

	// Known once the command has crashed.
	const char *program, *report_id;
	const char *dump; // NULL if there is none, and then `failure` says why
	struct error failure;
	struct capture_signal signal;
	pid_t pid;
};

// A crash may take days to come, so a bad --output is best found out now.
static bool check_output(struct run *run, struct error *err)
{
	const char *folder = run->output;
	if (!is_folder(folder)) {
		struct stat status;
		if (lstat(run->output, &status) == 0 && !S_ISREG(status.st_mode))
			return error_set(
				err, ERR_INVALID,
				"%s is not a regular file; give --output a file or a folder",
				run->output);
		// With a letter added, "missing/" counts as a folder and not as a file in this one.
		folder = dirname((char *)arena_printf(&run->arena, "%sx", run->output));
	}
	return access(folder, W_OK | X_OK) == 0 ||
	       error_from_errno(err, "cannot write a minidump in %s", folder);
}

static bool is_plain(char c)
{
	return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.' || c == '+';
}

// What the command has become by now: a wrapper script's name would say little.
static const char *program_name(struct arena *arena, pid_t pid)
{
	struct buffer name = { 0 };
	struct error ignored;
	proc_read(pid, "comm", 16, &name, &ignored);
	const char *copy = arena_string(arena, bytes_clip(buffer_bytes(&name), 0, name.size - 1));
	buffer_deinit(&name);
	return *copy ? copy : "program";
}

// NAME-20260131-120000-PID.dmp. The process chose its own name, so little of it is trusted.
static const char *choose_path(struct run *run)
{
	if (run->output && !is_folder(run->output))
		return run->output;
	char name[16] = "", when[32] = "";
	for (size_t i = 0; i < sizeof name - 1 && run->program[i]; i++) {
		char c = run->program[i];
		name[i] = (char)(is_plain(c) && (i > 0 || isalnum((unsigned char)c)) ? c : '_');
	}
	struct tm utc;
	if (gmtime_r(&(time_t){ time(NULL) }, &utc))
		strftime(when, sizeof when, "%Y%m%d-%H%M%S", &utc);
	const char *folder = run->output ?: "";
	const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
	return arena_printf(&run->arena, "%s%s%s-%s-%d.dmp", folder, slash, name, when, run->pid);
}

static bool label(struct run *run, struct capture_process *process, struct error *err)
{
	uint8_t *id = process->report_id;
	if (getentropy(id, sizeof process->report_id) != 0)
		return error_from_errno(err, "cannot make a report id");
	id[6] = 0x40 | (id[6] & 0x0f); // a UUID of version 4
	id[8] = 0x80 | (id[8] & 0x3f);
	const char *hex = text_hex(&run->arena, (struct bytes){ id, sizeof process->report_id });
	struct capture_annotation *annotations =
		arena_array(&run->arena, run->annotations.count, sizeof *annotations);
	if (run->arena.failed)
		return error_no_memory(err);
	run->report_id = arena_printf(&run->arena, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12,
				      hex + 16, hex + 20);
	process->annotations = annotations;
	vector_each(text, &run->annotations)
		annotations[process->annotation_count++] =
			(struct capture_annotation){ annotation_key(*text),
						     bytes_of_string(annotation_value(*text)) };
	return true;
}

// The dump appears whole or not at all, and never takes on an older file's permissions.
static bool save(const char *path, const struct capture_process *process, struct error *err)
{
	struct file_draft draft;
	return (file_draft_open(&draft, path) &&
		file_draft_finish(&draft, minidump_write(draft.fd, process))) ||
	       error_from_errno(err, "cannot write %s", path);
}

static void on_crash(void *context, const struct tracee *tracee, const struct traced_thread *doomed)
{
	struct run *run = context;
	run->pid = tracee->pid;
	run->signal.number = doomed->signal;
	run->program = program_name(&run->arena, tracee->pid);
	const char *path = choose_path(run);
	struct postmortem pm;
	if (postmortem_init(&pm, tracee, doomed, &run->failure) &&
	    label(run, &pm.process, &run->failure) && save(path, &pm.process, &run->failure)) {
		run->dump = path;
		run->signal = pm.process.signal;
	}
	postmortem_deinit(&pm);
}

// The path as one word that can be pasted into a shell.
static const char *shell_word(struct arena *arena, const char *path)
{
	struct buffer word = { 0 };
	bool plain = true;
	buffer_text(&word, *path == '-' ? "./" : "");
	for (const char *c = path; *c; c++) {
		plain &= is_plain(*c) || *c == '/';
		buffer_printf(&word, *c == '\'' ? "'\\%c'" : "%c", *c);
	}
	const char *text = arena_printf(arena, plain ? "%s" : "'%s'", buffer_string(&word));
	buffer_deinit(&word);
	return text;
}

static void tell_person(struct run *run)
{
	int signal = run->signal.number;
	bool has_address = (signal == SIGSEGV || signal == SIGBUS) && run->signal.code > 0 &&
			   run->signal.code != SI_KERNEL;
	complain("%s crashed: %s (SIG%s)%s", run->program, strsignal(signal), sigabbrev_np(signal),
		 has_address ? arena_printf(&run->arena, " at address 0x%jx",
					    (uintmax_t)run->signal.address)
			     : "");
	if (!run->dump) {
		complain("there is no minidump: %s", run->failure.message);
		return;
	}
	complain("wrote a minidump to %s", run->dump);
	complain("to see the backtrace, run: unspool walk %s", shell_word(&run->arena, run->dump));
}

static void tell_script(struct run *run)
{
	struct buffer line = { 0 };
	struct json_writer w = { .out = &line };
	jw_object(&w, NULL);
	jw_string(&w, "program", run->program);
	jw_string(&w, "signal",
		  arena_printf(&run->arena, "SIG%s", sigabbrev_np(run->signal.number)));
	jw_string(&w, "minidump", run->dump);
	if (run->dump) {
		jw_uint(&w, "pid", (uint64_t)run->pid);
		jw_string(&w, "report_id", run->report_id);
	} else {
		jw_string(&w, "error", run->failure.message);
	}
	jw_end_object(&w);
	puts(buffer_string(&line));
	buffer_deinit(&line);
}

static int run_command(struct run *run, char **command)
{
	struct supervision job = { command, on_crash, run, .needs_stdout = run->json };
	struct error err;
	int status;
	if ((run->output && !check_output(run, &err)) || !supervise(&job, &status, &err)) {
		complain("%s", err.message);
		return EXIT_FAILED;
	}
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	if (!run->program && is_crash_signal(signal)) { // as when a seccomp filter kills
		run->program = text_base_name(command[0]);
		run->signal.number = signal;
		error_set(&run->failure, ERR_UNSUPPORTED, "the kernel ended it without warning");
	}
	if (run->program) {
		(run->json ? tell_script : tell_person)(run);
	} else if (signal) {
		stand_in_die(signal); // a shell leaves a loop only for a real death by SIGINT
	}
	return signal ? 128 + signal : WEXITSTATUS(status);
}

int command_run(int argc, char **argv)
{
	struct run run = { 0 };
	const struct option_spec options[] = {
		{ "output", "FILE",
		  "where the minidump goes: a file, or a folder (default: this one)",
		  .text = &run.output },
		{ "annotate", "KEY=VALUE", "record this in the minidump; may be repeated",
		  .list = &run.annotations },
		{ "json", NULL, "report a crash as JSON, on standard output", .flag = &run.json },
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool run",
		.operands = "-- COMMAND...",
		.about = "Runs a command, and writes a minidump if it crashes. The exit status is "
			 "the\n"
			 "command's own, or 128 plus the signal's number after a crash.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.operands_end_options = true,
	};
	int first = options_parse(&usage, argc, argv);
	annotations_check(&usage, &run.annotations);
	if (run.output && !*run.output)
		usage_fail(&usage, "--output needs a value");
	int status = run_command(&run, argv + first);
	vector_deinit(&run.annotations);
	arena_deinit(&run.arena);
	return status;
}
