#include "store/blobs/folder.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_NAME_SIZE 128
// Unless the catalog has room to copy its log into itself, it cannot even erase a crash.
#define MIN_DEFAULT_RESERVE (64 * MIB)

static bool sync_folder(const struct folder *folder, const char *name, struct error *err)
{
	int fd = openat(folder->fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool ok = (fd >= 0 && fsync(fd) == 0) ||
		  error_from_errno(err, "cannot sync %s/%s", folder->path, name);
	if (fd >= 0)
		close(fd);
	return ok;
}

static bool check_path(const char *path, struct error *err)
{
	return (*path && strlen(path) < PATH_MAX - MAX_NAME_SIZE) ||
	       error_set(err, ERR_INVALID, "the data folder's path is empty or too long");
}

bool folder_enter(struct folder *folder, const char *path, struct error *err)
{
	*folder = (struct folder){ .path = path, .fd = -1 };
	if (!check_path(path, err))
		return false;
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return folder->fd >= 0 || error_from_errno(err, "cannot open the folder %s", path);
}

bool folder_open(struct folder *folder, const char *path, uint64_t reserve, struct error *err)
{
	*folder = (struct folder){ .path = path, .fd = -1, .reserve = reserve };
	if (!check_path(path, err))
		return false;
	bool fresh = access(path, F_OK) != 0;
	if (fresh && !file_make_folders(path, err))
		return false;
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statvfs disk;
	if (folder->fd < 0 || (fresh && syncfs(folder->fd) != 0) ||
	    fstatvfs(folder->fd, &disk) != 0)
		return error_from_errno(err, "cannot open the data folder %s", path);
	// Whoever else made it may just have. Its parent need not be ours to read.
	sync_folder(folder, "..", &(struct error){ 0 });
	uint64_t twentieth = (uint64_t)disk.f_blocks * disk.f_frsize / 20;
	if (reserve == DEFAULT_RESERVE)
		folder->reserve = min_u64(GIB, max_u64(twentieth, MIN_DEFAULT_RESERVE));
	return folder_lock(folder, err);
}

bool folder_lock(const struct folder *folder, struct error *err)
{
	const char *path = folder->path;
	if (flock(folder->fd, LOCK_EX | LOCK_NB) == 0)
		return true;
	if (errno != EWOULDBLOCK)
		return error_from_errno(err, "cannot lock the data folder %s", path);
	return error_set(
		err, ERR_CONFLICT,
		"another unspoold is using %s; stop it, or name another folder with --data", path);
}

void folder_close(struct folder *folder)
{
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = -1;
}

uint64_t folder_disk_size(const struct folder *folder)
{
	struct statvfs disk;
	return fstatvfs(folder->fd, &disk) == 0 ? (uint64_t)disk.f_blocks * disk.f_frsize : 0;
}

uint64_t folder_room(const struct folder *folder)
{
	struct statvfs disk;
	// A file system that will not say is written to until it refuses.
	if (fstatvfs(folder->fd, &disk) != 0 || disk.f_blocks == 0)
		return INT64_MAX;
	uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
	return available - min_u64(available, folder->reserve);
}

bool folder_drop_spares(const struct folder *folder, struct error *err)
{
	return folder_prune(folder, SPARE_FOLDER, SPARE_PATTERN, "", err) &&
	       (!folder_has(folder, COPIES_FOLDER) ||
		folder_prune(folder, COPIES_FOLDER, COPIES_PATTERN, "", err));
}

bool folder_check_room(const struct folder *folder, uint64_t size, struct error *err)
{
	if (size < folder_room(folder) ||
	    (folder_drop_spares(folder, err) && size < folder_room(folder)))
		return true;
	return error_set(
		err, ERR_FULL,
		"the server's disk is full, but for the space that --disk-reserve keeps free");
}

struct path folder_path(const struct folder *folder, const char *name)
{
	struct path path;
	snprintf(path.text, sizeof path.text, "%s/%s", folder->path, name);
	return path;
}

bool folder_has(const struct folder *folder, const char *name)
{
	struct stat status;
	return fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool folder_prune(const struct folder *folder, const char *name, const char *ours, const char *kept,
		  struct error *err)
{
	struct path path = folder_path(folder, name);
	if (!file_make_folders(path.text, err))
		return false;
	DIR *listing = opendir(path.text);
	if (!listing)
		return error_from_errno(err, "cannot read %s", path.text);
	for (struct dirent *entry; (entry = readdir(listing));)
		if (fnmatch(ours, entry->d_name, FNM_EXTMATCH) == 0 &&
		    fnmatch(kept, entry->d_name, 0) != 0)
			unlinkat(dirfd(listing), entry->d_name, 0);
	closedir(listing);
	return true;
}

// All of them, every time: another thread may have made a folder and not synced it yet.
static bool sync_parents(const struct folder *folder, const char *name, struct error *err)
{
	char copy[MAX_NAME_SIZE], *parent = copy;
	snprintf(copy, sizeof copy, "%s", name);
	do {
		parent = dirname(parent);
		if (!sync_folder(folder, parent, err))
			return false;
	} while (strcmp(parent, ".") != 0);
	return true;
}

bool folder_install(const struct folder *folder, int fd, const char *from, const char *name,
		    struct error *err)
{
	struct path to = folder_path(folder, name), parent = to;
	if (!file_make_folders(dirname(parent.text), err))
		return false;
	if (fsync(fd) != 0 || rename(from, to.text) != 0)
		return error_from_errno(err, "cannot store %s", to.text);
	return sync_parents(folder, name, err);
}

// One that is gone may have been removed by an attempt that did not get as far as the sync.
bool folder_remove(const struct folder *folder, const char *name, struct error *err)
{
	if (unlinkat(folder->fd, name, 0) != 0 && errno != ENOENT)
		return error_from_errno(err, "cannot remove %s/%s", folder->path, name);
	return sync_parents(folder, name, err) || err->code == ERR_NOT_FOUND;
}
