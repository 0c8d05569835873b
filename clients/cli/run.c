// unspool run: a command, and a minidump for each crash in it.
#include "base/text.h"
#include "clients/cli/commands.h"
#include "clients/cli/delivery/destination.h"
#include "clients/cli/supervisor/postmortem.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/stand_in.h"
#include "clients/cli/supervisor/supervisor.h"
#include "clients/cli/terminal.h"

#include <stdio.h>
#include <sys/wait.h>

#define DEFAULT_MAX_DUMPS "20"

struct run {
	struct destination destination;
	uint64_t max_dumps;
	bool command_has_crashed;
};

static void on_crash(void *context, const struct tracee *tracee, bool is_command)
{
	struct run *run = context;
	run->command_has_crashed |= is_command;
	struct notice notice = {
		.pid = (uint32_t)tracee->pid,
		.signal.number = tracee_find(tracee, tracee->doomed)->signal,
	};
	// What the process has become by now: a wrapper script's name would say little.
	proc_read_name(tracee->pid, notice.program, sizeof notice.program);
	if (is_command || run->destination.written < run->max_dumps) {
		struct inspection inspection;
		if (postmortem_inspect(&inspection, tracee, &notice.failure))
			destination_write(&run->destination, inspection.process, &notice);
		inspection_deinit(&inspection);
	} else {
		error_set(&notice.failure, ERR_LIMIT,
			  "this run has written %ju, which is all that --max-dumps allows",
			  (uintmax_t)run->max_dumps);
	}
	destination_announce(&run->destination, &notice);
}

static bool is_sending(void *context)
{
	return courier_is_busy(&((struct run *)context)->destination.courier);
}

// As when a seccomp filter kills.
static void announce_sudden_death(struct run *run, const char *command, int signal)
{
	struct notice notice = { .signal.number = signal };
	snprintf(notice.program, sizeof notice.program, "%s", text_base_name(command));
	error_set(&notice.failure, ERR_UNSUPPORTED, "the kernel ended it without warning");
	destination_announce(&run->destination, &notice);
}

// Yields the command's status, as from waitpid.
static bool run_command(struct run *run, const struct supervision *job, int *status)
{
	// A crash may take days to come, so a bad --output is best found out now.
	struct error err;
	if (!destination_check(&run->destination, &err) || !supervise(job, status, &err)) {
		complain("%s", err.message);
		return false;
	}
	if (WIFSIGNALED(*status) && is_crash_signal(WTERMSIG(*status)) && !run->command_has_crashed)
		announce_sudden_death(run, job->command[0], WTERMSIG(*status));
	return true;
}

static int end_as_command_did(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	if (!is_crash_signal(WTERMSIG(status)))
		stand_in_die(
			WTERMSIG(status)); // a shell leaves a loop only for a real death by SIGINT
	return 128 + WTERMSIG(status);
}

int command_run(int argc, char **argv)
{
	struct run run = { 0 };
	struct supervision job = { .on_crash = on_crash, .is_busy = is_sending, .context = &run };
	const char *max_dumps = NULL;
	bool no_follow = false;
	const struct option_spec options[] = {
		DESTINATION_OPTIONS(&run.destination),
		{ "no-follow", NULL, "leave the command's children alone", .flag = &no_follow },
		{ "wait", NULL, "stay for children that outlive the command, such as daemons",
		  .flag = &job.waits_for_children },
		{ "max-dumps", "N",
		  "write none for children after this many (default " DEFAULT_MAX_DUMPS ")",
		  .text = &max_dumps },
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool run",
		.operands = "-- COMMAND...",
		.about = "Runs a command, and writes a minidump if it or any of its children "
			 "crashes.\n"
			 "The exit status is the command's own, or 128 plus the signal's number if "
			 "the\n"
			 "command itself crashed.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.operands_end_options = true,
	};
	job.command = argv + options_parse(&usage, argc, argv);
	if (no_follow && job.waits_for_children)
		usage_fail(&usage, "choose one of --no-follow and --wait");
	run.max_dumps = run.destination.spool && !max_dumps
				? UINT64_MAX // a spool has limits of its own
				: options_count(&usage, "--max-dumps",
						max_dumps ?: DEFAULT_MAX_DUMPS, UINT32_MAX);
	destination_init(&run.destination, &usage, false);
	setvbuf(stderr, NULL, _IOLBF, 0); // it is shared, and our lines should not be torn
	job.follows_children = !no_follow;
	job.needs_stdout = run.destination.remote.json;
	int status;
	bool has_run = run_command(&run, &job, &status);
	destination_deinit(&run.destination);
	return has_run ? end_as_command_did(status) : EXIT_FAILED;
}
