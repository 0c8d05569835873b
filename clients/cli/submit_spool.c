#include "clients/cli/submit_spool.h"

#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct tally {
	bool json, has_refusal;
	struct error last_told;
};

uint64_t parse_patience(const struct usage *usage, const char *text)
{
	static const char units[] = "smhd";
	static const unsigned seconds[] = { 1, 60, 3600, 86400 };
	if (strcmp(text, "forever") == 0)
		return PATIENCE_FOREVER;
	char *end;
	uint64_t count = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, *end) : units;
	if (!isdigit((unsigned char)*text) || count > UINT32_MAX || !unit || (*end && end[1]))
		usage_fail(usage,
			   "--retry-for takes 0, a time such as 30s, 10m or 2h, or forever, "
			   "not '%s'",
			   text);
	return count * seconds[unit - units];
}

static void tell_try(void *context, const char *path, const struct post_result *result)
{
	struct tally *tally = context;
	if (result->verdict == VERDICT_STORED) {
		print_receipt(path, &result->reply, tally->json);
		fflush(stdout);
		tally->last_told = (struct error){ 0 };
	} else if (result->verdict == VERDICT_REFUSED) {
		complain("%s: refused: %s", path, result->err.message);
		tally->has_refusal = true;
	}
}

// An outage gets one line in a log, however long it lasts.
static void tell_pause(void *context, uint64_t milliseconds, const struct error *why)
{
	struct tally *tally = context;
	if (why->code != tally->last_told.code)
		complain("%s (trying again)", why->message);
	tally->last_told = *why;
	show_progress("the next try is in %ju s", (uintmax_t)(milliseconds + 999) / 1000);
}

static const char *dumps_stay(size_t count)
{
	return count == 1 ? "dump stays" : "dumps stay";
}

bool submit_spool(struct spool_sender sender)
{
	struct tally tally = { .json = sender.post.remote->json };
	sender.on_try = tell_try;
	sender.on_pause = tell_pause;
	sender.context = &tally;
	plug_closed_streams();
	signal(SIGPIPE, SIG_IGN); // whoever started us may have crashed, and taken our reader along
	struct error err;
	if (access(sender.folder, F_OK) != 0 && errno == ENOENT)
		complain("%s does not exist yet, so there is nothing to send", sender.folder);
	bool ok = spool_sender_run(&sender, &err);
	end_progress();
	if (!ok)
		complain("%s", err.message);
	if (sender.is_left_to_another)
		complain("another sender is at work on %s, and will send what is there",
			 sender.folder);
	else if (sender.unsent)
		complain("%zu %s in %s for the next try", sender.unsent, dumps_stay(sender.unsent),
			 sender.folder);
	if (tally.has_refusal)
		complain("a refused dump stays in %s; to have it sent again, delete the "
			 "*" REFUSAL_SUFFIX " file beside it",
			 sender.folder);
	return ok && !tally.has_refusal;
}
