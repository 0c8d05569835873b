#include "store/catalog/sqlite/copying.h"

#include "store/catalog/sqlite/scrubbing.h"

// Left for one sync, the copy would hold up the commits of a server on the same disk.
#define PAGES_PER_SYNC 4096

static int sync_copy(sqlite3 *copy)
{
	sqlite3_file *file;
	return sqlite3_file_control(copy, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file)
		       ?: file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

static int copy_pages(sqlite3 *source, sqlite3 *copy)
{
	int status = sqlite3_exec(copy, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
	if (status != SQLITE_OK)
		return status;
	sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
	if (!backup)
		return sqlite3_errcode(copy);
	while (status == SQLITE_OK)
		status = sqlite3_backup_step(backup, PAGES_PER_SYNC) ?: sync_copy(copy);
	int end = sqlite3_backup_finish(backup);
	return status == SQLITE_DONE ? end : status;
}

// Pages that came from the log have not been scrubbed. That is left until the file is whole, as the
// layer tells kinds of page apart by the file's size.
static int write_copy(struct db *db, const char *path, int page_size)
{
	sqlite3 *copy;
	int status = sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE, NULL)
			     ?: copy_pages(db_handle(db), copy);
	sqlite3_close(copy);
	if (status != SQLITE_OK)
		return status;
	status = sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE, scrubbing_vfs())
			 ?: scrub_whole_file(copy, page_size);
	sqlite3_close(copy);
	return status;
}

uint64_t catalog_copy_size(struct db *db)
{
	return (uint64_t)db_int(db, "PRAGMA page_count") * (uint64_t)db_int(db, "PRAGMA page_size");
}

bool catalog_copy(struct db *db, const char *path, struct error *err)
{
	int page_size = (int)db_int(db, "PRAGMA page_size");
	int status = page_size ? write_copy(db, path, page_size) : SQLITE_IOERR;
	return status == SQLITE_OK || error_set(err, ERR_IO, "cannot copy the catalog to %s: %s",
						path, sqlite3_errstr(status));
}
