#include "clients/cli/export/dumps.h"

#include "base/container.h"
#include "base/decompress.h"
#include "base/file.h"
#include "base/moment.h"
#include "clients/cli/members.h"
#include "clients/cli/sidecars.h"

#include <sys/stat.h>

static bool write_piece(void *draft, struct bytes piece, struct error *err)
{
	const struct file_draft *d = draft;
	return file_write_all(d->fd, piece) || error_from_errno(err, "cannot write %s", d->path);
}

static bool begin(const struct saving *s, struct file_draft *draft, const char *path)
{
	return file_draft_open(draft, path) || error_from_errno(s->err, "cannot write %s", path);
}

static bool finish(const struct saving *s, struct file_draft *draft, bool is_whole)
{
	return file_draft_finish(draft, is_whole) ||
	       (is_whole && error_from_errno(s->err, "cannot write %s", draft->path));
}

static bool download(const struct saving *s, const char *route, struct file_draft *draft)
{
	struct http_call call = { .url = route, .sink = write_piece, .context = draft };
	remote_reply_deinit(s->reply);
	return remote_try(s->remote, s->worker, call, true, s->reply, s->err);
}

static const char *const kinds[] = { ".dmp", ".core", ".json" };
static const char *const wrappings[] = { "", ".gz", ".zst" };

static const char *snapshot_path(const struct saving *s, struct arena *arena, size_t kind,
				 size_t wrapping)
{
	return arena_printf(arena, "%s/%s%s%s", s->folder, s->id, kinds[kind], wrappings[wrapping]);
}

// Or NULL.
static const char *find_saved(const struct saving *s, struct arena *arena)
{
	struct stat status;
	for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(wrappings); i++) {
		const char *path =
			snapshot_path(s, arena, i % COUNT_OF(kinds), i / COUNT_OF(kinds));
		if (stat(path, &status) == 0 && status.st_size > 0)
			return path;
	}
	return NULL;
}

static const char *path_for_contents(const struct saving *s, struct arena *arena,
				     struct bytes contents)
{
	uint8_t room[STREAM_HEAD_SIZE];
	enum container container = container_of(contents);
	if (is_compressed(contents))
		contents = decompress_head(contents, room, sizeof room);
	enum file_kind kind = unspool_file_type(contents).kind;
	return snapshot_path(s, arena,
			     kind == FILE_CORE	 ? 1
			     : kind == FILE_JSON ? 2
						 : 0,
			     container == CONTAINER_GZIP   ? 1
			     : container == CONTAINER_ZSTD ? 2
							   : 0);
}

// Returns its path, or NULL.
static const char *save_snapshot(const struct saving *s, struct arena *arena)
{
	struct file_draft draft;
	if (!begin(s, &draft, snapshot_path(s, arena, 0, 0)))
		return NULL;
	struct bytes contents;
	bool ok = download(s, arena_printf(arena, CRASHES_ROUTE "/%s/raw", s->id), &draft) &&
		  file_map_fd(draft.fd, &contents, s->err);
	if (ok) {
		draft.path = path_for_contents(s, arena, contents);
		file_unmap(&contents);
	}
	int64_t time;
	if (moment_parse(member_text(s->report, "crashed_at") ?: "", &time))
		futimens(draft.fd, (struct timespec[]){ { .tv_sec = time }, { .tv_sec = time } });
	return finish(s, &draft, ok) ? draft.path : NULL;
}

static bool save_attachments(const struct saving *s, struct arena *arena)
{
	const char *folder = arena_printf(arena, "%s/" ATTACHMENTS_FOLDER "/%s", s->folder, s->id);
	size_t i;
	const json_t *attachment;
	json_array_foreach(json_object_get(s->report, "attachments"), i, attachment) {
		const char *name = member_text(attachment, "name") ?: "";
		const char *path =
			arena_printf(arena, "%s/%s", folder, attachment_file_name(arena, name, i));
		struct stat status;
		if (stat(path, &status) == 0 && status.st_size == member_number(attachment, "size"))
			continue;
		const char *route = arena_printf(
			arena, CRASHES_ROUTE "/%s/attachments/%s", s->id,
			http_client_escape(s->remote->clients[s->worker], arena, name));
		struct file_draft draft;
		if (!file_make_folders(folder, s->err) || !begin(s, &draft, path) ||
		    !finish(s, &draft, download(s, route, &draft)))
			return false;
	}
	return true;
}

static bool save_report(const struct saving *s, struct arena *arena)
{
	struct file_draft draft;
	struct buffer text = { 0 };
	append_json_line(&text, s->report);
	bool ok = text.failed ? error_no_memory(s->err)
			      : begin(s, &draft,
				      arena_printf(arena, "%s/%s" EXPORTED_REPORT_SUFFIX, s->folder,
						   s->id)) &&
					finish(s, &draft,
					       write_piece(&draft, buffer_bytes(&text), s->err));
	buffer_deinit(&text);
	return ok;
}

bool save_dump(struct saving *s)
{
	struct arena arena = { 0 };
	const char *path = find_saved(s, &arena);
	s->was_there = path != NULL;
	path = path ?: save_snapshot(s, &arena);
	bool ok = path && save_report(s, &arena) && save_attachments(s, &arena) &&
		  ((s->path = strdup(path)) || error_no_memory(s->err));
	arena_deinit(&arena);
	return ok;
}
