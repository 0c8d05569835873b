#include "clients/cli/index_cache.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/parallel.h"
#include "clients/cli/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NAME_PREFIX "unspool-"
#define UNUSED_LIFETIME ((time_t)30 * 24 * 60 * 60)
#define SLOW_TO_INDEX (64 * MIB)

bool local_file_describe(struct local_file *file, const char *path, struct arena *arena,
			 struct error *err)
{
	if (strcmp(path, "-") == 0)
		return error_set(err, ERR_WRONG_KIND, "symbols cannot come from standard input");
	// A snapshot can name any path, and merely opening a device or a pipe may block or act.
	struct stat status;
	if (stat(path, &status) != 0)
		return error_from_errno(err, "cannot open the file");
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_WRONG_KIND, "this is not a regular file");
	uint64_t facts[] = {
		status.st_dev,
		status.st_ino,
		(uint64_t)status.st_size,
		(uint64_t)status.st_ctim.tv_sec,
		(uint64_t)status.st_ctim.tv_nsec,
	};
	file->stamp = hash_bytes((struct bytes){ (const uint8_t *)facts, sizeof facts }, 0);
	file->path = arena_string(arena, bytes_of_string(path));
	struct bytes contents;
	bool ok = file_map(path, &contents, err) &&
		  unspool_describe(contents, path, arena, &file->summary, err);
	file_unmap(&contents);
	return ok;
}

static const char *usual_folder(struct arena *arena)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (cache && *cache)
		return arena_printf(arena, "%s/unspool", cache);
	return home && *home ? arena_printf(arena, "%s/.cache/unspool", home) : NULL;
}

static bool build(struct buffer *out, const struct local_file *const *files, size_t count,
		  struct arena *arena, struct error *err)
{
	struct bytes *contents = arena_array(arena, count, sizeof *contents);
	if (!contents)
		return error_no_memory(err);
	bool ok = true;
	for (size_t i = 0; i < count && ok; i++) {
		ok = file_map(files[i]->path, &contents[i], err);
		if (contents[i].size > SLOW_TO_INDEX && isatty(STDERR_FILENO))
			complain("indexing %s, this once", files[i]->path);
	}
	ok = ok && unspool_build_index(contents, count, parallel_width(), out, err);
	for (size_t i = 0; i < count; i++)
		file_unmap(&contents[i]);
	return ok;
}

// Every build of a program leaves an index behind, so those that have gone unused are removed.
static void remove_unused(const char *folder)
{
	DIR *listing = opendir(folder);
	if (!listing)
		return;
	time_t horizon = time(NULL) - UNUSED_LIFETIME;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct stat status;
		if (fnmatch("*" NAME_PREFIX "????????????????.index*", entry->d_name, 0) == 0 &&
		    fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
		    status.st_atime < horizon && status.st_mtime < horizon)
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
	closedir(listing);
}

// Written aside and renamed, so that another run sees the whole index or none.
static bool save(const char *folder, const char *path, struct bytes index, struct error *err)
{
	if (!file_make_folders(folder, err))
		return false;
	remove_unused(folder);
	struct file_draft draft;
	return (file_draft_open(&draft, path) &&
		file_draft_finish(&draft, file_write_all(draft.fd, index))) ||
	       error_from_errno(err, "cannot write in %s", folder);
}

bool cached_index_open(struct cached_index *out, const char *chosen_folder,
		       const struct local_file *const *files, size_t count, struct error *err)
{
	*out = (struct cached_index){ 0 };
	struct arena arena = { 0 };
	uint64_t name = UNSPOOL_INDEX_VERSION;
	for (size_t i = 0; i < count; i++)
		name += files[i]->stamp; // a sum, since their order makes no difference
	const char *folder = chosen_folder && *chosen_folder ? chosen_folder : usual_folder(&arena);
	const char *path =
		arena_printf(&arena, "%s/" NAME_PREFIX "%016" PRIx64 ".index", folder ?: "", name);

	if (folder && file_map(path, &out->mapped, err))
		out->index = unspool_open_index(out->mapped, err);
	if (!out->index && build(&out->built, files, count, &arena, err)) {
		if (folder && !save(folder, path, buffer_bytes(&out->built), err) && chosen_folder)
			complain("%s; the index will be built again next time", err->message);
		out->index = unspool_open_index(buffer_bytes(&out->built), err);
	}
	arena_deinit(&arena);
	if (!out->index)
		cached_index_close(out);
	return out->index != NULL;
}

void cached_index_close(struct cached_index *cached)
{
	unspool_close_index(cached->index);
	cached->index = NULL;
	file_unmap(&cached->mapped);
	buffer_deinit(&cached->built);
}
