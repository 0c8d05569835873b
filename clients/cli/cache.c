#include "clients/cli/cache.h"

#include "base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DAY ((time_t)24 * 60 * 60)
#define UNUSED_LIFETIME (30 * DAY)
#define DRAFT_LIFETIME DAY // by then, whoever wrote it was interrupted

static const char *const suffixes[] = {
	[CACHE_INDEX] = "index",
	[CACHE_NOTE] = "links",
	[CACHE_UNPACKED] = "unpacked",
};

static const char *usual_folder(struct arena *arena)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (cache && *cache)
		return arena_printf(arena, "%s/unspool", cache);
	return home && *home ? arena_printf(arena, "%s/.cache/unspool", home) : NULL;
}

const char *cache_path(struct arena *arena, const char *folder, enum cache_kind kind, uint64_t name)
{
	if (!folder || !*folder)
		folder = usual_folder(arena);
	if (!folder)
		return NULL;
	return arena_printf(arena, "%s/unspool-%016" PRIx64 ".%s", folder, name, suffixes[kind]);
}

bool is_cache_file(const char *path)
{
	const char *name = text_base_name(path);
	if (fnmatch("unspool-????????????????.*", name + (*name == '.'), 0) != 0)
		return false;
	struct bytes suffix = bytes_of_string(strchr(name + 1, '.') + 1);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (bytes_start_with(suffix, suffixes[i]))
			return true;
	return false;
}

// Every build of a program leaves entries behind, so those that have gone unused are removed.
static void remove_unused(const char *folder)
{
	DIR *listing = opendir(folder);
	if (!listing)
		return;
	time_t now = time(NULL);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		const char *name = entry->d_name;
		time_t horizon = now - (*name == '.' ? DRAFT_LIFETIME : UNUSED_LIFETIME);
		struct stat status;
		if (is_cache_file(name) && fstatat(dirfd(listing), name, &status, 0) == 0 &&
		    status.st_atime < horizon && status.st_mtime < horizon)
			unlinkat(dirfd(listing), name, 0);
	}
	closedir(listing);
}

bool cache_draft_open(struct file_draft *draft, const char *path, struct error *err)
{
	static bool is_swept;
	if (!path)
		return error_set(err, ERR_NOT_FOUND, "there is no folder for a cache");
	char folder[PATH_MAX];
	snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
	if (!file_make_folders(folder, err))
		return false;
	if (!is_swept)
		remove_unused(folder);
	is_swept = true;
	return file_draft_open(draft, path) || error_from_errno(err, "cannot write in %s", folder);
}

bool cache_save(const char *path, struct bytes contents, struct error *err)
{
	struct file_draft draft = { .fd = -1 };
	return cache_draft_open(&draft, path, err) &&
	       (file_draft_finish(&draft, file_write_all(draft.fd, contents)) ||
		error_from_errno(err, "cannot write %s", path));
}
