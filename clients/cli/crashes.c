// `unspool submit` and `unspool show`.
#include "base/text.h"
#include "clients/cli/annotations.h"
#include "clients/cli/backtrace.h"
#include "clients/cli/commands.h"
#include "clients/cli/members.h"
#include "clients/cli/paths.h"
#include "clients/cli/remote.h"
#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"

#define ROUTE "/api/v1/crashes"
#define SNAPSHOT_PART "upload_file_minidump" // for cores and JSON snapshots too
#define SPACE " \t\r\n"

struct submission {
	struct remote remote;
	VECTOR(struct http_form_part) form; // the snapshot's part comes first
	bool one_line_each;
};

static bool print_crash(const struct remote *remote, const struct remote_reply *reply)
{
	struct error err;
	if (remote->json) {
		print_json_line(reply->json);
	} else if (!print_backtrace(buffer_bytes(&reply->http.body), &err)) {
		complain("%s", err.message);
		return false;
	}
	return true;
}

static void print_receipt(const char *path, const struct remote_reply *reply)
{
	const char *state = member_text(reply->json, "state") ?: "stored";
	print(STYLE_FAINT, "%s  ", member_text(reply->json, "id") ?: "?");
	print(STYLE_PLACE, "%s  ", path);
	print(STYLE_STRONG, "%s", member_text(reply->json, "signature") ?: state);
	print(STYLE_FAINT, "%s", reply->http.status == 200 ? "  (already held)" : "");
	end_line();
}

static bool submit(void *context, const char *path)
{
	struct submission *s = context;
	s->form.items[0].path = path;
	struct http_call call = { .url = ROUTE, .form = s->form.items, .form_size = s->form.count };
	struct remote_reply reply;
	if (!remote_call(&s->remote, path, call, &reply))
		return false;
	// A token that may only submit gets an id back, and no report.
	bool brief = s->one_line_each || !json_object_get(reply.json, "annotations");
	bool ok = true, was_held = reply.http.status == 200;
	note_upload(reply.json, path, was_held);
	if (was_held && !brief && !s->remote.json)
		complain("%s: the server holds this crash already, and keeps it as it was first "
			 "sent",
			 path);
	if (brief && !s->remote.json)
		print_receipt(path, &reply);
	else
		ok = print_crash(&s->remote, &reply);
	remote_reply_deinit(&reply);
	return ok;
}

static bool fill_form(struct submission *s, const string_list *annotations,
		      const string_list *attachments)
{
	vector_push(&s->form, (struct http_form_part){ .name = SNAPSHOT_PART });
	vector_each(annotation, annotations) {
		const char *key = arena_string(&s->remote.arena, annotation_key(*annotation));
		vector_push(&s->form,
			    (struct http_form_part){ key, .text = annotation_value(*annotation) });
	}
	vector_each(path, attachments) {
		if (!upload_is_readable(*path))
			return false;
		if (is_folder(*path)) {
			complain("%s: this is a folder; --attach takes a file", *path);
			return false;
		}
		vector_push(&s->form,
			    (struct http_form_part){ text_base_name(*path), .path = *path });
	}
	if (s->form.failed)
		complain("out of memory");
	return !s->form.failed;
}

int command_submit(int argc, char **argv)
{
	struct submission s = { 0 };
	string_list annotations = { 0 }, attachments = { 0 };
	const struct option_spec options[] = {
		{ "annotate", "KEY=VALUE", "record this with each crash; may be repeated",
		  .list = &annotations },
		{ "attach", "FILE", "store this with each crash; may be repeated",
		  .list = &attachments },
		REMOTE_OPTIONS(&s.remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool submit",
		.operands = "PATH...",
		.about = "Sends minidumps, cores and JSON snapshots to the server. It prints the "
			 "backtrace\n"
			 "of a single file, and a line for each of several. A folder is searched "
			 "for them.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	annotations_check(&usage, &annotations);
	remote_init(&s.remote, &usage);
	s.one_line_each = operands[1] || is_folder(operands[0]);
	bool ok =
		fill_form(&s, &annotations, &attachments) && upload_snapshots(operands, submit, &s);
	vector_deinit(&s.form);
	vector_deinit(&annotations);
	vector_deinit(&attachments);
	remote_deinit(&s.remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}

// People paste whatever their reporter showed them: "CrashID=bp-ID", "bp-ID" or the id alone.
static struct bytes bare_id(const char *pasted)
{
	static const char *const prefixes[] = { "CrashID=", "bp-" };
	pasted += strspn(pasted, SPACE);
	struct bytes id = { (const uint8_t *)pasted, strcspn(pasted, SPACE) };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (bytes_start_with(id, prefixes[i]))
			id = bytes_from(id, strlen(prefixes[i]));
	bool plausible =
		id.size && strspn((const char *)id.data, "0123456789abcdefABCDEF-") == id.size;
	return plausible ? id : (struct bytes){ 0 };
}

int command_show(int argc, char **argv)
{
	struct remote remote = { 0 };
	const struct option_spec options[] = { REMOTE_OPTIONS(&remote), { 0 } };
	const struct usage usage = {
		.command = "unspool show",
		.operands = "ID",
		.about = "Prints a crash that the server holds. ID may be a reporter's whole "
			 "reply,\n"
			 "CrashID=bp-ID.",
		.options = options,
		.min_operands = 1,
		.max_operands = 1,
	};
	const char *pasted = argv[options_parse(&usage, argc, argv)];
	struct bytes id = bare_id(pasted);
	if (id.size == 0)
		usage_fail(&usage, "'%s' is no crash id; those are UUIDs", pasted);
	remote_init(&remote, &usage);
	struct http_call call = {
		.url = arena_printf(&remote.arena, ROUTE "/%.*s", (int)id.size,
				    (const char *)id.data),
	};
	struct remote_reply reply;
	bool ok = remote_call(&remote, NULL, call, &reply) && print_crash(&remote, &reply);
	remote_reply_deinit(&reply);
	remote_deinit(&remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
