#include "clients/cli/snapshot_file.h"

#include "base/cursor.h"
#include "base/decompress.h"
#include "base/file.h"
#include "base/moment.h"
#include "clients/cli/paths.h"
#include "packages/reader.h"
#include "unwind/snapshot/snapshot.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define HEAD_SIZE (64 * KIB)
#define MINIDUMP_TIME_OFFSET 20

static bool mentions(struct bytes json, const char *key)
{
	return memmem(json.data, json.size, key, strlen(key)) != NULL;
}

static bool is_snapshot(struct bytes start)
{
	enum file_kind found = unspool_file_type(start).kind;
	if (found == FILE_JSON)
		return unspool_is_native_event(start) ||
		       (mentions(start, "\"arch\"") &&
			(mentions(start, "\"threads\"") || mentions(start, "\"memory\"")));
	return found == FILE_MINIDUMP || found == FILE_CORE;
}

static struct bytes start_of(struct bytes contents, uint8_t room[HEAD_SIZE])
{
	return is_compressed(contents) ? decompress_head(contents, room, HEAD_SIZE) : contents;
}

bool snapshot_file_check_kind(const struct snapshot_file *file, struct error *err)
{
	uint8_t room[HEAD_SIZE];
	struct bytes start = start_of(file->contents, room);
	return file->sidecars.former_id || is_snapshot(start) ||
	       error_set(err, ERR_WRONG_KIND, "this looks like %s, not a snapshot",
			 unspool_file_type(start).description);
}

// What comes before any damage is a truncated snapshot like any other.
static bool pour(struct stream *stream, int fd, struct error *err)
{
	uint64_t size = 0;
	for (struct bytes piece; (piece = stream_next(stream)).size > 0;) {
		if ((size += piece.size) > UNSPOOL_MAX_SNAPSHOT_SIZE)
			return error_set(err, ERR_LIMIT, "it unpacks to more than %ju GiB",
					 (uintmax_t)(UNSPOOL_MAX_SNAPSHOT_SIZE / GIB));
		if (!file_write_all(fd, piece))
			return error_from_errno(err, "cannot unpack it (see TMPDIR)");
	}
	return true;
}

// systemd-coredump has used xz and lz4, as well as zstd.
static bool unpack(struct snapshot_file *file, struct error *err)
{
	enum container container = container_of(file->contents);
	if (container != CONTAINER_XZ && container != CONTAINER_LZ4 && container != CONTAINER_BZIP2)
		return true;
	struct stream packed = stream_over(file->contents);
	struct reader *reader = reader_open(container, &packed, file->contents, err);
	if (!reader)
		return false;
	struct reader_entry entry;
	bool is_wanted = reader_next(reader, &entry, err) == READER_ENTRY &&
			 is_snapshot(stream_peek(entry.contents));
	int fd = is_wanted ? open_scratch(err) : -1;
	bool ok = fd >= 0 && pour(entry.contents, fd, err);
	reader_close(reader);
	if (fd < 0)
		return !is_wanted;
	file->scratch_fd = fd;
	file->path = arena_printf(&file->arena, "/proc/self/fd/%d", fd);
	file_unmap(&file->contents);
	return ok && file_map_fd(fd, &file->contents, err);
}

bool snapshot_file_open(struct snapshot_file *file, const char *path, bool with_sidecars,
			struct error *err)
{
	*file = (struct snapshot_file){ .path = path, .is_stream = true };
	if (strcmp(path, "-") == 0)
		return true;
	struct stat status;
	if (stat(path, &status) != 0)
		return error_set(err, ERR_NOT_FOUND, "%s", strerror(errno));
	file->is_stream = !S_ISREG(status.st_mode);
	if (file->is_stream)
		return true;
	file->modified = status.st_mtime;
	return file_map(path, &file->contents, err) && unpack(file, err) &&
	       (!with_sidecars || sidecars_read(&file->sidecars, path, &file->arena, err));
}

void snapshot_file_close(struct snapshot_file *file)
{
	file_unmap(&file->contents);
	if (file->scratch_fd)
		close(file->scratch_fd);
	sidecars_deinit(&file->sidecars);
	arena_deinit(&file->arena);
}

static int64_t json_time(struct bytes contents)
{
	struct arena arena = { .budget = GIB };
	struct warnings warnings = { .arena = &arena };
	struct snapshot snapshot = { .arena = &arena, .warnings = &warnings };
	struct bytes unpacked = { 0 };
	struct error err;
	if (is_compressed(contents)) {
		decompress_to_mapping(contents, UNSPOOL_MAX_JSON_SNAPSHOT_SIZE, 0, &unpacked, &err);
		contents = unpacked;
	}
	int64_t time =
		snapshot_read(&snapshot, contents, &arena, &warnings, &err) ? snapshot.time : 0;
	snapshot_deinit(&snapshot);
	file_unmap(&unpacked);
	arena_deinit(&arena);
	return time;
}

// A core has none.
static int64_t own_time(struct bytes contents)
{
	uint8_t room[HEAD_SIZE];
	struct bytes start = start_of(contents, room);
	enum file_kind kind = unspool_file_type(start).kind;
	if (kind != FILE_MINIDUMP)
		return kind == FILE_JSON ? json_time(contents) : 0;
	bool is_big_endian = !bytes_start_with(start, "MDMP");
	struct cursor header = cursor_at(start, MINIDUMP_TIME_OFFSET, is_big_endian);
	return cursor_u32(&header);
}

int64_t snapshot_file_time(const struct snapshot_file *file)
{
	int64_t now = time(NULL);
	if (moment_is_plausible(file->sidecars.time, now))
		return file->sidecars.time;
	int64_t own = own_time(file->contents);
	if (moment_is_plausible(own, now))
		return own;
	// A clock that is a little ahead says more than a file that seems older than its contents.
	bool is_just_ahead = moment_is_plausible(own, now + 24 * INT64_C(3600));
	return !is_just_ahead && moment_is_plausible(file->modified, now) ? file->modified : now;
}
