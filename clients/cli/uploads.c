#include "clients/cli/uploads.h"

#include "base/text.h"
#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#include <errno.h>
#include <unistd.h>

void note_upload(json_t *answer, const char *path, bool was_held)
{
	struct buffer text = { 0 };
	text_append_repaired(&text, bytes_of_string(path));
	json_object_set_new(answer, "path", json_string(buffer_string(&text)));
	json_object_set_new(answer, "already_held", json_boolean(was_held));
	buffer_deinit(&text);
}

bool upload_is_readable(const char *path)
{
	bool readable = access(path, R_OK) == 0;
	if (!readable)
		complain("%s: %s", path, strerror(errno));
	return readable;
}

void print_receipt(const char *path, const struct remote_reply *reply, bool as_json)
{
	bool was_held = reply->http.status == 200;
	if (as_json) {
		note_upload(reply->json, path, was_held);
		print_json_line(reply->json);
		return;
	}
	const char *state = member_text(reply->json, "state") ?: "stored";
	print(STYLE_FAINT, "%s  ", member_text(reply->json, "id") ?: "?");
	print(STYLE_PLACE, "%s  ", path);
	print(STYLE_STRONG, "%s", member_text(reply->json, "signature") ?: state);
	print(STYLE_FAINT, "%s", was_held ? "  (already held)" : "");
	end_line();
}
