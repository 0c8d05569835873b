#include "store/view.h"

#include "store/backup/marks.h"
#include "store/catalog/schema.h"

#include <errno.h>

static bool find_catalog(struct view *view, struct error *err)
{
	const struct folder *folder = &view->folder;
	bool exists = fstatat(folder->fd, CATALOG_FILE, &view->catalog, 0) == 0;
	if (!exists && errno != ENOENT)
		return error_from_errno(err, "cannot read %s/" CATALOG_FILE, folder->path);
	if (!marks_refuse_unfinished(folder, err))
		return false;
	if (!exists)
		return error_set(err, ERR_NOT_FOUND,
				 "%s has no " CATALOG_FILE
				 ", so it is no data folder and no backup",
				 folder->path);
	return view->catalog.st_size > 0 ||
	       error_set(err, ERR_MALFORMED, "%s/" CATALOG_FILE " is empty", folder->path);
}

bool view_open(struct view *view, const char *path, struct error *err)
{
	*view = (struct view){ 0 };
	if (!folder_enter(&view->folder, path, err) || !find_catalog(view, err))
		return false;
	struct path catalog = folder_path(&view->folder, CATALOG_FILE);
	if (!catalog_refuse_newer(catalog.text, err))
		return false;
	// To take SQLite's locks would make the log, in a folder that may not be ours to write to.
	view->is_unguarded = !folder_has(&view->folder, CATALOG_FILE "-wal");
	view->db = db_open_to(view->is_unguarded ? DB_PEEK : DB_READ, catalog.text, err);
	if (view->db) {
		db_begin_read(view->db);
		view->schema_version = schema_version(view->db);
		if (db_end(view->db, err))
			return true;
	}
	return error_set(err, err->code, "%s: %s", catalog.text, err->message);
}

void view_close(struct view *view)
{
	db_close(view->db);
	view->db = NULL;
	folder_close(&view->folder);
}

// A server makes the log before it changes anything, and changes the file before it removes the
// log.
bool view_has_held(const struct view *view)
{
	const struct stat *then = &view->catalog;
	struct stat now;
	return !view->is_unguarded || (!folder_has(&view->folder, CATALOG_FILE "-wal") &&
				       fstatat(view->folder.fd, CATALOG_FILE, &now, 0) == 0 &&
				       now.st_ino == then->st_ino && now.st_size == then->st_size &&
				       now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
				       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec);
}
