#include "clients/cli/symbols/pin.h"

#include "clients/cli/symbols/symbols.h"

static bool set_pin(struct remote *remote, const char *id, bool pins)
{
	struct http_call call = {
		.method = pins ? "PUT" : "DELETE",
		.url = arena_printf(&remote->arena, SYMBOLS_ROUTE "/%s/pin",
				    remote_escape(remote, id)),
	};
	struct remote_reply reply;
	if (!remote_call(remote, id, call, &reply))
		return false;
	const json_t *files = json_object_get(reply.json, "items");
	for (size_t i = 0; i < json_array_size(files); i++) {
		if (remote->json)
			print_json_line(json_array_get(files, i));
		else
			print_symbol_file(json_array_get(files, i),
					  pins ? "pinned  " : "unpinned  ");
	}
	remote_reply_deinit(&reply);
	return true;
}

static int run(int argc, char **argv, bool pins)
{
	struct remote remote = { 0 };
	const struct usage usage = {
		.command = pins ? "unspool symbols pin" : "unspool symbols unpin",
		.operands = "ID...",
		.about = "A module that is pinned never expires, nor do the files that it links "
			 "to.\n"
			 "An ID is a build id, a debug id or a SHA-256.",
		.options = (const struct option_spec[]){ REMOTE_OPTIONS(&remote), { 0 } },
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **ids = argv + options_parse(&usage, argc, argv);
	remote_init(&remote, &usage);
	bool ok = true;
	for (; *ids; ids++)
		ok &= set_pin(&remote, *ids, pins);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}

int symbols_pin(int argc, char **argv)
{
	return run(argc, argv, true);
}

int symbols_unpin(int argc, char **argv)
{
	return run(argc, argv, false);
}
