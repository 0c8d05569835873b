#include "store/backup/destination.h"

#include "base/file.h"
#include "store/backup/marks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

static const char mark_text[] =
	"This folder is Unspool's. While this file is here, no server will start on it.\n"
	"See `unspoold restore --help`.\n";

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// By inodes, so that no link or second mount hides it.
static bool lies_within(const char *existing, const struct stat *folder)
{
	char path[PATH_MAX];
	if (!realpath(existing, path))
		return false;
	for (char *at = path;; at = dirname(at)) {
		struct stat status;
		if (stat(at, &status) == 0 && is_same_inode(&status, folder))
			return true;
		if (strcmp(at, "/") == 0)
			return false;
	}
}

// Parents are not made: if they are absent, the disk that was meant is probably not mounted.
static bool check_place(const char *path, const struct folder *source, const struct stat *inode,
			struct error *err)
{
	struct path copy;
	snprintf(copy.text, sizeof copy.text, "%s", path);
	const char *existing = access(path, F_OK) == 0 ? path : dirname(copy.text);
	struct stat status;
	if (stat(existing, &status) != 0)
		return error_from_errno(err, "cannot make %s in %s", path, existing);
	if (!S_ISDIR(status.st_mode))
		return error_set(err, ERR_WRONG_KIND, "%s is not a folder", existing);
	return !lies_within(existing, inode) ||
	       error_set(err, ERR_INVALID, "%s is inside %s; name a folder outside it", path,
			 source->path);
}

static bool check_empty(const struct folder *folder, const char *mark, struct error *err)
{
	DIR *listing = opendir(folder->path);
	if (!listing)
		return error_from_errno(err, "cannot read %s", folder->path);
	bool is_empty = true;
	for (const struct dirent *entry; (entry = readdir(listing));)
		is_empty &= strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
			    strcmp(entry->d_name, "lost+found") == 0;
	closedir(listing);
	if (is_empty)
		return true;
	const char *what = folder_has(folder, BACKUP_MARK)    ? "a backup"
			   : folder_has(folder, CATALOG_FILE) ? "a server's data"
							      : "other files";
	return error_set(err, ERR_CONFLICT, "%s holds %s; name a new or empty folder%s",
			 folder->path, what,
			 strcmp(mark, BACKUP_MARK) == 0 ? ", or an earlier backup" : "");
}

static bool put_mark(const struct folder *folder, const char *mark, struct error *err)
{
	int fd = openat(folder->fd, mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool ok = (fd >= 0 && file_write_all(fd, bytes_of_string(mark_text)) && fsync(fd) == 0 &&
		   fsync(folder->fd) == 0) ||
		  error_from_errno(err, "cannot write to %s", folder->path);
	if (fd >= 0)
		close(fd);
	return ok;
}

static bool take_folder(struct folder *folder, const char *path, const char *mark,
			const struct folder *source, uint64_t reserve, struct error *err)
{
	struct stat from, to;
	if (fstat(source->fd, &from) != 0)
		return error_from_errno(err, "cannot read %s", source->path);
	if (!check_place(path, source, &from, err))
		return false;
	if (!folder_open(folder, path, reserve, err))
		return err->code == ERR_CONFLICT
			       ? error_set(err, ERR_CONFLICT, "another unspoold is using %s", path)
			       : false;
	if (fstat(folder->fd, &to) == 0 && to.st_dev != from.st_dev)
		folder->reserve = 0;
	return folder_has(folder, mark) ||
	       (check_empty(folder, mark, err) && put_mark(folder, mark, err));
}

bool destination_open(struct folder *folder, const char *path, const char *mark,
		      const struct folder *source, uint64_t reserve, struct error *err)
{
	*folder = (struct folder){ .fd = -1 };
	if (take_folder(folder, path, mark, source, reserve, err))
		return true;
	folder_close(folder); // nothing in it is ours to remove
	return false;
}

void destination_close(struct folder *folder)
{
	if (folder->fd >= 0)
		unlinkat(folder->fd, DRAFT_FILE, 0);
	folder_close(folder);
}

// Numbers only rise, and each goes with a random name for good. So a store that has not reached a
// backup's numbers, or has other names for them, is not the one that the backup was made of.
static const struct lineage {
	const char *table, *samples, *name_of;
} lineages[] = {
	{ "crashes",
	  "SELECT number, id FROM crashes WHERE number IN"
	  " ((SELECT min(number) FROM crashes), (SELECT max(number) FROM crashes))",
	  "SELECT id FROM crashes WHERE number = $1" },
	{ "symbol_files",
	  "SELECT number, blob_key FROM symbol_files WHERE number IN"
	  " ((SELECT min(number) FROM symbol_files), (SELECT max(number) FROM symbol_files))",
	  "SELECT blob_key FROM symbol_files WHERE number = $1" },
};

static bool descends(struct db *later, struct db *earlier, const struct lineage *lineage)
{
	int64_t reached = db_int(later, "SELECT seq FROM sqlite_sequence WHERE name = $1",
				 sql_text(lineage->table));
	for (struct rows old = db_query(earlier, lineage->samples); rows_next(&old);) {
		struct rows now = db_query(later, lineage->name_of, sql_int(column_int(&old, 0)));
		if (column_int(&old, 0) > reached ||
		    (rows_next(&now) && !bytes_equal(column_bytes(&now, 0), column_bytes(&old, 1))))
			return false;
	}
	return true;
}

// A server that has lost its folder starts again with an empty one, and the next night's backup
// must not put that in place of the only copy.
bool destination_is_ancestor(const struct folder *folder, struct view *source, struct error *err)
{
	if (!folder_has(folder, CATALOG_FILE))
		return true;
	struct view earlier;
	bool ok = view_open(&earlier, folder->path, err);
	int64_t identity = ok ? db_identity(earlier.db) : 0;
	bool is_ancestor = identity == 0 || identity == db_identity(source->db);
	for (size_t i = 0; ok && i < COUNT_OF(lineages); i++) {
		is_ancestor &= descends(source->db, earlier.db, &lineages[i]);
		ok = db_end(earlier.db, err);
	}
	view_close(&earlier);
	if (!ok)
		return error_set(err, err->code, "%s; to keep that backup, name another folder",
				 err->message);
	return db_end(source->db, err) &&
	       (is_ancestor || error_set(err, ERR_CONFLICT,
					 "%s is a backup of other data than %s, or of later data, "
					 "and this would replace it; name another folder",
					 folder->path, source->folder.path));
}

int draft_begin(const struct folder *folder, uint64_t size, struct error *err)
{
	unlinkat(folder->fd, DRAFT_FILE, 0);
	uint64_t room = folder_room(folder);
	if (size > room) {
		error_set(err, ERR_FULL,
			  "the disk of %s is full: the next file takes %" PRIu64
			  " bytes, and %" PRIu64 " are free%s",
			  folder->path, size, room,
			  folder->reserve ? " beyond the server's --disk-reserve" : "");
		return -1;
	}
	int fd = openat(folder->fd, DRAFT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		error_from_errno(err, "cannot write to %s", folder->path);
	return fd;
}

bool draft_keep(const struct folder *folder, int fd, const char *name, struct error *err)
{
	struct path parent = folder_path(folder, name);
	return file_make_folders(dirname(parent.text), err) &&
	       ((fsync(fd) == 0 && renameat(folder->fd, DRAFT_FILE, folder->fd, name) == 0) ||
		error_from_errno(err, "cannot store %s/%s", folder->path, name));
}
