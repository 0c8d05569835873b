// `unspool symbols`: its command line, and the two verbs that only ask the server.
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/symbols/pin.h"
#include "clients/cli/symbols/symbols.h"
#include "clients/cli/terminal.h"

static void print_held(const struct remote *remote, const json_t *file)
{
	if (remote->json) {
		print_json_line(file);
		return;
	}
	print_symbol_file(file, "");
	print_notes(file);
}

static void print_deleted(const struct remote *remote, const json_t *list)
{
	size_t i;
	const json_t *file;
	json_array_foreach(json_object_get(list, "items"), i, file) {
		if (remote->json)
			print_json_line(file);
		else
			print_symbol_file(file, "deleted  ");
	}
}

static bool list_files(struct remote *remote, const char *id, const char *label)
{
	const char *filter =
		arena_printf(&remote->arena, "%s%s", remote_parameter(remote, "id", id), label);
	size_t count;
	if (!remote_list(remote, SYMBOLS_ROUTE, filter, print_held, &count))
		return false;
	if (count == 0 && !remote->json && *filter)
		complain("the server holds no such symbols");
	else if (count == 0 && !remote->json)
		complain(
			"the server holds no symbols; send some with: unspool symbols upload PATH");
	return true;
}

static bool delete_files(struct remote *remote, const char *id, const char *label)
{
	struct http_call call = {
		.method = "DELETE",
		.url = arena_printf(&remote->arena, SYMBOLS_ROUTE "%s%s?%s", id ? "/" : "",
				    id ? remote_escape(remote, id) : "", label + !!*label),
	};
	struct remote_reply reply;
	if (!remote_call(remote, id, call, &reply))
		return false;
	print_deleted(remote, reply.json);
	intmax_t kept = member_number(reply.json, "kept");
	if (kept > 0 && !remote->json) {
		print(STYLE_PLAIN,
		      "kept %jd that %s also uploaded with another label, or with none", kept,
		      kept == 1 ? "was" : "were");
		end_line();
	}
	remote_reply_deinit(&reply);
	return true;
}

static const char *read_content(const struct usage *usage, struct bytes word)
{
	static const char *const contents[] = { "unwind_tables", "names", "lines", "inlines" };
	for (size_t i = 0; i < COUNT_OF(contents); i++)
		if (bytes_equal(word, bytes_of_string(contents[i])))
			return contents[i];
	if (bytes_equal(word, bytes_of_string("unwind-tables")))
		return contents[0];
	usage_fail(usage, "--require takes unwind-tables, names, lines or inlines, not '%.*s'",
		   (int)word.size, word.data);
}

static void read_required(const struct usage *usage, string_list *values, string_list *required)
{
	vector_each(value, values) {
		struct bytes rest = bytes_of_string(*value);
		do
			vector_push(required, read_content(usage, bytes_take_until(&rest, ',')));
		while (rest.size > 0);
	}
	vector_deinit(values);
}

static void check_operands(const struct usage *usage, char **operands, bool has_label,
			   bool has_upload_option)
{
	bool uploads = strcmp(operands[0], "upload") == 0,
	     deletes = strcmp(operands[0], "delete") == 0;
	if (!uploads && !deletes && strcmp(operands[0], "list") != 0)
		usage_fail(usage, "expected upload, list, missing, pin, unpin or delete, not '%s'",
			   operands[0]);
	if (uploads && !operands[1])
		usage_fail(usage, "expected the files or folders to upload");
	if (deletes && !operands[1] && !has_label)
		usage_fail(usage, "expected the id of what to delete, or --product or --version");
	if (!uploads && has_upload_option)
		usage_fail(usage, "--require and --exclude are for upload");
	for (char **id = operands + 1; !uploads && *id; id++) {
		if (!**id || strspn(*id, "0123456789abcdefABCDEF") < strlen(*id))
			usage_fail(usage, "'%s' is no build id, debug id or SHA-256", *id);
		if (!deletes && id > operands + 1)
			usage_fail(usage, "did not expect '%s'", *id);
	}
}

// The first word that is neither an option nor its value, or 0.
static int find_verb(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (*argv[i] != '-')
			return i;
		i += !strchr(argv[i], '=') && strcmp(argv[i], "--json") != 0;
	}
	return 0;
}

static int manage_files(int argc, char **argv)
{
	struct remote remote = { 0 };
	struct upload_options upload = { 0 };
	const char *product = NULL, *version = NULL, *max_size = "16G";
	string_list required = { 0 };
	const struct option_spec options[] = {
		{ "product", "NAME", "a label to upload with, or to list or delete by",
		  .text = &product },
		{ "version", "VERSION", "the same", .text = &version },
		{ "require", "WHAT",
		  "fail if a module lacks unwind-tables, names, lines or inlines",
		  .list = &required },
		{ "exclude", "PATTERN",
		  "pass over a folder's files or folders that match; may be repeated",
		  .list = &upload.excluded },
		{ "max-symbol-size", "SIZE", "of what one package unpacks to (default 16G)",
		  "UNSPOOL_MAX_SYMBOL_SIZE", .text = &max_size },
		REMOTE_OPTIONS(&remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool symbols",
		.operands = "upload PATH... | list [ID] | delete [ID]...",
		.about = "Sends binaries, debug files and Breakpad files to the server, or lists "
			 "or deletes\n"
			 "those that it holds. Folders, archives and packages are searched for "
			 "them, and\n"
			 "their other files are passed over. An ID is a build id, a debug id or a "
			 "SHA-256.\n\n"
			 "Each of these has its own --help:\n\n"
			 "  unspool symbols missing   list the modules that crashes lack\n"
			 "  unspool symbols pin       keep modules from expiring\n"
			 "  unspool symbols unpin     let them expire again",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	if ((product && !*product) || (version && !*version))
		usage_fail(&usage, "--%s is empty", product && !*product ? "product" : "version");
	check_operands(&usage, operands, product || version,
		       required.count + upload.excluded.count > 0);
	read_required(&usage, &required, &upload.required);
	upload.max_size = options_size(&usage, "--max-symbol-size", max_size);
	remote_init(&remote, &usage);
	upload.label =
		arena_printf(&remote.arena, "%s%s", remote_parameter(&remote, "product", product),
			     remote_parameter(&remote, "version", version));

	bool ok;
	if (strcmp(operands[0], "upload") == 0) {
		ok = upload_symbols(&remote, operands + 1, &upload);
	} else if (strcmp(operands[0], "list") == 0) {
		ok = list_files(&remote, operands[1], upload.label);
	} else {
		ok = delete_files(&remote, operands[1], upload.label);
		for (char **id = operands + 2; operands[1] && *id; id++)
			ok &= delete_files(&remote, *id, upload.label);
	}
	vector_deinit(&upload.required);
	vector_deinit(&upload.excluded);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}

int command_symbols(int argc, char **argv)
{
	// These have options of their own.
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} verbs[] = {
		{ "missing", symbols_missing },
		{ "pin", symbols_pin },
		{ "unpin", symbols_unpin },
	};
	int at = find_verb(argc, argv);
	for (size_t i = 0; at && i < COUNT_OF(verbs); i++) {
		if (strcmp(argv[at], verbs[i].name) != 0)
			continue;
		char *verb = argv[at];
		memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof *argv);
		argv[1] = verb;
		return verbs[i].run(argc - 1, argv + 1);
	}
	return manage_files(argc, argv);
}
