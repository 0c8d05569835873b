#include "clients/cli/delivery/notice.h"

#include "base/arena.h"
#include "base/json_writer.h"
#include "base/shell.h"
#include "clients/cli/terminal.h"

#include <signal.h>
#include <stdio.h>

#define CRASH_PAGE "%s/crashes/%s"

static PRINTF_LIKE(2, 3) void say(const struct audience *audience, const char *format, ...)
{
	struct buffer line = { 0 };
	va_list args;
	va_start(args, format);
	buffer_vprintf(&line, format, args);
	va_end(args);
	if (audience->owns_stdout) {
		print(STYLE_PLAIN, "%s", buffer_string(&line));
		end_line();
		fflush(stdout);
	} else {
		complain("%s", buffer_string(&line));
	}
	buffer_deinit(&line);
}

// The path as one word that can be pasted into a shell.
static const char *shell_word(struct arena *arena, const char *path)
{
	struct buffer word = { 0 };
	shell_append_word(&word, arena_printf(arena, "%s%s", *path == '-' ? "./" : "", path));
	const char *text = arena_string(arena, buffer_bytes(&word));
	buffer_deinit(&word);
	return text;
}

static const char *signal_name(struct arena *arena, int signal)
{
	const char *name = sigabbrev_np(signal);
	return name ? arena_printf(arena, "SIG%s", name) : arena_printf(arena, "%d", signal);
}

static void tell_crash(struct arena *arena, const struct notice *notice,
		       const struct audience *audience)
{
	const struct capture_signal *signal = &notice->signal;
	bool has_address = (signal->number == SIGSEGV || signal->number == SIGBUS) &&
			   signal->code > 0 && signal->code != SI_KERNEL;
	say(audience, "%s crashed: %s (%s)%s", *notice->program ? notice->program : "program",
	    strsignal(signal->number), signal_name(arena, signal->number),
	    has_address ? arena_printf(arena, " at address 0x%jx", (uintmax_t)signal->address)
			: "");
}

void notice_tell_written(const struct notice *notice, const struct audience *audience)
{
	if (audience->wants_json)
		return;
	struct arena arena = { 0 };
	if (notice->signal.number)
		tell_crash(&arena, notice, audience);
	if (!*notice->path) {
		complain("there is no minidump: %s", notice->failure.message);
	} else {
		say(audience, "wrote a minidump to %s", notice->path);
		if (!(audience->spool && audience->server)) // or it is about to leave
			say(audience, "to see the backtrace, run: unspool walk %s",
			    shell_word(&arena, notice->path));
	}
	arena_deinit(&arena);
}

static void tell_person(struct arena *arena, const struct notice *notice,
			const struct audience *audience)
{
	const struct receipt *receipt = &notice->receipt;
	if (*receipt->crash_id)
		say(audience, "sent %s: " CRASH_PAGE, notice->path, audience->server,
		    receipt->crash_id);
	if (!receipt->failure.code)
		return;
	complain("%s was not sent: %s", notice->path, receipt->failure.message);
	if (!receipt->is_refused)
		complain("to send it later, run: unspool submit --server %s %s%s",
			 shell_word(arena, audience->server), audience->spool ? "--spool " : "",
			 shell_word(arena, audience->spool ?: notice->path));
}

static void tell_script(struct arena *arena, const struct notice *notice,
			const struct audience *audience)
{
	const struct receipt *receipt = &notice->receipt;
	struct buffer line = { 0 };
	struct json_writer w = { .out = &line };
	jw_object(&w, NULL);
	jw_string(&w, "program", notice->program);
	jw_string(&w, "signal",
		  notice->signal.number ? signal_name(arena, notice->signal.number) : NULL);
	jw_string(&w, "minidump", *notice->path ? notice->path : NULL);
	if (notice->pid)
		jw_uint(&w, "pid", notice->pid);
	if (*notice->path)
		jw_string(&w, "report_id", notice->report_id);
	else
		jw_string(&w, "error", notice->failure.message);
	if (*receipt->crash_id) {
		jw_string(&w, "id", receipt->crash_id);
		jw_string(&w, "url",
			  arena_printf(arena, CRASH_PAGE, audience->server, receipt->crash_id));
	} else if (receipt->failure.code) {
		jw_string(&w, "submit_error", receipt->failure.message);
	}
	jw_end_object(&w);
	hold_terminal();
	puts(buffer_string(&line));
	fflush(stdout);
	release_terminal();
	buffer_deinit(&line);
}

void notice_tell_sent(const struct notice *notice, const struct audience *audience)
{
	struct arena arena = { 0 };
	(audience->wants_json ? tell_script : tell_person)(&arena, notice, audience);
	arena_deinit(&arena);
}
