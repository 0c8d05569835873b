// unspool show: one crash that the server holds.
#include "base/text.h"
#include "clients/cli/backtrace.h"
#include "clients/cli/commands.h"
#include "clients/cli/remote.h"
#include "clients/cli/terminal.h"

#include <strings.h>

#define SURROUNDINGS " \t\r\n{}()<>\"'`.,;!?#"

// People paste what they were shown: "CrashID=bp-ID", "{ID}", "pending/ID.dmp" or the id alone.
static struct bytes bare_id(const char *pasted)
{
	static const char *const prefixes[] = { "CrashID=", "Crash ID:", "bp-" };
	pasted = text_base_name(pasted);
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		pasted += strspn(pasted, SURROUNDINGS);
		if (strncasecmp(pasted, prefixes[i], strlen(prefixes[i])) == 0)
			pasted += strlen(prefixes[i]);
	}
	struct bytes id = { (const uint8_t *)pasted, strcspn(pasted, SURROUNDINGS) };
	return strspn(pasted, "0123456789abcdefABCDEF-") == id.size ? id : (struct bytes){ 0 };
}

static bool print_crash(const struct remote_reply *reply, bool explains)
{
	struct error err;
	bool ok = (explains ? print_explained_backtrace
			    : print_backtrace)(buffer_bytes(&reply->http.body), &err);
	if (!ok)
		complain("%s", err.message);
	return ok;
}

int command_show(int argc, char **argv)
{
	struct remote remote = { 0 };
	bool explains = false;
	const struct option_spec options[] = {
		{ "explain", NULL, "say why each frame is in the signature, or is not",
		  .flag = &explains },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool show",
		.operands = "ID",
		.about = "Prints a crash that the server holds. ID is its id or the start of that, "
			 "the\n"
			 "reporter's own id, or the whole reply, CrashID=bp-ID.",
		.options = options,
		.min_operands = 1,
		.max_operands = 1,
	};
	const char *pasted = argv[options_parse(&usage, argc, argv)];
	struct bytes id = bare_id(pasted);
	if (id.size == 0)
		usage_fail(&usage,
			   "'%s' is no crash id, nor the start of one; `unspool search` finds a "
			   "crash by anything else",
			   pasted);
	remote_init(&remote, &usage);
	struct http_call call = {
		.url = arena_printf(&remote.arena, CRASHES_ROUTE "/%.*s", (int)id.size,
				    (const char *)id.data),
	};
	struct remote_reply reply;
	bool ok = remote_call(&remote, NULL, call, &reply);
	if (ok && remote.json)
		print_json_line(reply.json);
	else if (ok)
		ok = print_crash(&reply, explains);
	remote_reply_deinit(&reply);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
