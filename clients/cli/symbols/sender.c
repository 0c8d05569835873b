#include "clients/cli/symbols/sender.h"

#include "base/text.h"
#include "clients/cli/members.h"
#include "clients/cli/symbols/sha256.h"
#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"
#include "packages/converter.h"
#include "unwind/include/engine.h"

#include <inttypes.h>

struct transfer {
	const struct sender *sender;
	const char *path;
	uint64_t size; // UINT64_MAX if it is not known
};

void show_step(const struct sender *sender, const char *doing, const char *path)
{
	show_progress("[%zu/%zu] %s %s", sender->done + 1, sender->total, doing,
		      text_base_name(path));
}

static bool tell_progress(void *context, uint64_t sent)
{
	const struct transfer *transfer = context;
	char doing[80] = "the server is indexing";
	if (transfer->size == UINT64_MAX)
		snprintf(doing, sizeof doing, "sent %" PRIu64 " MiB of", sent / MIB);
	else if (sent < transfer->size)
		snprintf(doing, sizeof doing, "sent %" PRIu64 "%% of %.1f MiB of",
			 100 * sent / transfer->size, (double)transfer->size / MIB);
	show_step(transfer->sender, doing, transfer->path);
	return true;
}

// The server names the members of a package that it unpacked after the name that it was given.
static const char *whole_path(struct sender *sender, const char *path, const json_t *member)
{
	const char *inner = strstr(member_text(member, "path") ?: "", "!/");
	return arena_printf(&sender->remote->arena, "%s%s", path, inner ?: "");
}

static bool take_reply(struct sender *sender, const char *path, struct remote_reply *reply)
{
	size_t i;
	json_t *file;
	json_array_foreach(json_object_get(reply->json, "items"), i, file) {
		bool was_held = reply->http.status == 200 ||
				json_is_true(json_object_get(file, "already_held"));
		note_upload(file, whole_path(sender, path, file), was_held);
		if (!was_held)
			sender->settled = json_array_size(sender->files);
		json_array_append(sender->files, file);
		if (!sender->remote->json)
			print_symbol_file(file, was_held ? "already held  " : "uploaded      ");
	}
	json_array_foreach(json_object_get(reply->json, "refused"), i, file)
		complain("%s: %s", whole_path(sender, path, file),
			 member_text(file, "detail") ?: "?");
	remote_reply_deinit(reply);
	return i == 0;
}

static const char *route_for(struct sender *sender, const char *sha256, const char *name)
{
	return arena_printf(&sender->remote->arena, SYMBOLS_ROUTE "%s%s?name=%s%s",
			    sha256 ? "/" : "", sha256 ?: "", remote_escape(sender->remote, name),
			    sender->label);
}

static bool post(struct sender *sender, const char *path, struct http_call call, uint64_t size,
		 struct remote_reply *reply)
{
	call.progress = tell_progress;
	call.context = &(struct transfer){ sender, path, size };
	return remote_call(sender->remote, path, call, reply);
}

// Leaves the status at 404 if the server has to be sent the file.
static bool claim(struct sender *sender, const char *path, const char *name, const char *sha256,
		  struct remote_reply *reply)
{
	struct http_call call = { .url = route_for(sender, sha256, name),
				  .body = &(struct bytes){ 0 } };
	sender->remote->may_be_absent = true;
	bool ok = post(sender, path, call, 0, reply);
	sender->remote->may_be_absent = false;
	return ok;
}

bool send_bytes(struct sender *sender, const char *path, const char *name, struct bytes file)
{
	struct arena *arena = &sender->remote->arena;
	struct remote_reply reply;
	show_step(sender, "reading", path);
	const char *sha256 = sha256_of(file, arena);
	if (sha256) {
		const char *key = arena_printf(arena, "%s%s", sha256, name);
		if (!intern_is_new(&sender->seen, bytes_of_string(key)))
			return true;
		if (!claim(sender, path, name, sha256, &reply))
			return false;
		if (reply.http.status != 404)
			return take_reply(sender, path, &reply);
		remote_reply_deinit(&reply);
	}
	struct http_call call = { .url = route_for(sender, NULL, name), .body = &file };
	// The server's command would have only the file's name.
	if (unspool_file_type(file).kind == FILE_FOREIGN && !strstr(path, "!/"))
		sender->remote->wrong_kind_advice = converter_advice(arena, file, path);
	bool ok = post(sender, path, call, file.size, &reply);
	sender->remote->wrong_kind_advice = NULL;
	return ok && take_reply(sender, path, &reply);
}

bool send_stream(struct sender *sender, const char *path)
{
	struct http_call call = { .url = route_for(sender, NULL, text_base_name(path)),
				  .body_path = path };
	struct remote_reply reply;
	return post(sender, path, call, UINT64_MAX, &reply) && take_reply(sender, path, &reply);
}

// Unlike a list, this waits for an index that is being built again.
bool refresh_file(struct sender *sender, json_t *file)
{
	struct remote_reply reply;
	if (!claim(sender, member_text(file, "path") ?: "", member_text(file, "name") ?: "",
		   remote_escape(sender->remote, member_text(file, "sha256") ?: "?"), &reply))
		return false;
	json_object_update(file, json_array_get(json_object_get(reply.json, "items"), 0));
	remote_reply_deinit(&reply);
	return true;
}
