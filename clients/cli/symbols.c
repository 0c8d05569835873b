#include "base/text.h"
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/remote.h"
#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"

#define ROUTE "/api/v1/symbols"

// Prints what the file has, or what it lacks. Returns whether there was any.
static bool print_contents(const json_t *file, bool has, const char *before_first)
{
	static const char *const contents[][2] = {
		{ "has_unwind_tables", "unwind tables" },
		{ "has_names", "names" },
		{ "has_lines", "lines" },
	};
	bool any = false;
	for (size_t i = 0; i < COUNT_OF(contents); i++) {
		if (json_is_true(json_object_get(file, contents[i][0])) != has)
			continue;
		const char *between = has ? ", " : " or ";
		print(has ? STYLE_PLAIN : STYLE_CAUTION, "%s%s", any ? between : before_first,
		      contents[i][1]);
		any = true;
	}
	return any;
}

static void print_file(const json_t *file, const char *outcome)
{
	print(STYLE_PLAIN, "%s", outcome);
	print(STYLE_STRONG, "%-20s", member_text(file, "name") ?: "?");
	print(STYLE_FAINT, "  %-40s  %-7s ",
	      member_text(file, "code_id") ?: member_text(file, "debug_id") ?: "no id",
	      member_text(file, "arch") ?: "?");
	bool has_any = print_contents(file, true, "");
	print_contents(file, false, has_any ? "; no " : "no ");
	end_line();
	size_t i;
	const json_t *warning;
	json_array_foreach(json_object_get(file, "warnings"), i, warning) {
		print(STYLE_CAUTION, "  warning: %s", json_string_value(warning) ?: "?");
		end_line();
	}
}

// Returns how many there were.
static size_t print_files(const struct remote *remote, const json_t *list, const char *outcome)
{
	size_t i;
	const json_t *file;
	json_array_foreach(json_object_get(list, "items"), i, file) {
		if (remote->json)
			print_json_line(file);
		else
			print_file(file, outcome);
	}
	return i;
}

static bool upload(void *context, const char *path)
{
	struct remote *remote = context;
	struct http_call call = {
		.url = arena_printf(&remote->arena, ROUTE "?name=%s",
				    remote_escape(remote, text_base_name(path))),
		.body_path = path,
	};
	struct remote_reply reply;
	if (!remote_call(remote, path, call, &reply))
		return false;
	bool was_held = reply.http.status == 200;
	size_t i;
	json_t *file;
	json_array_foreach(json_object_get(reply.json, "items"), i, file)
		note_upload(file, path, was_held);
	print_files(remote, reply.json, was_held ? "already held  " : "uploaded      ");
	remote_reply_deinit(&reply);
	return true;
}

static bool list(struct remote *remote)
{
	size_t count = 0;
	for (const char *route = ROUTE; route;) {
		struct remote_reply page;
		if (!remote_call(remote, NULL, (struct http_call){ .url = route }, &page))
			return false;
		size_t more = print_files(remote, page.json, "");
		const char *next = more ? member_text(page.json, "next") : NULL;
		route = next ? arena_printf(&remote->arena, ROUTE "?cursor=%s",
					    remote_escape(remote, next))
			     : NULL;
		count += more;
		remote_reply_deinit(&page);
	}
	if (count == 0 && !remote->json)
		complain(
			"the server holds no symbols; send some with: unspool symbols upload PATH");
	return true;
}

int command_symbols(int argc, char **argv)
{
	struct remote remote = { 0 };
	const struct option_spec options[] = { REMOTE_OPTIONS(&remote), { 0 } };
	const struct usage usage = {
		.command = "unspool symbols",
		.operands = "upload PATH... | list",
		.about = "Sends binaries and debug files to the server, or lists those that it "
			 "holds.\n"
			 "A folder is searched for them, and its other files are passed over.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	bool uploading = strcmp(operands[0], "upload") == 0;
	if (!uploading && strcmp(operands[0], "list") != 0)
		usage_fail(&usage, "expected upload or list, not '%s'", operands[0]);
	if (uploading && !operands[1])
		usage_fail(&usage, "expected the files or folders to upload");
	if (!uploading && operands[1])
		usage_fail(&usage, "did not expect '%s'", operands[1]);
	remote_init(&remote, &usage);
	bool ok = uploading ? upload_all(operands + 1, UPLOAD_SYMBOLS, upload, &remote)
			    : list(&remote);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
