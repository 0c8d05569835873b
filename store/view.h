// A look into a data folder or a backup from a process that is not its server. It takes no lock
// that would keep a server from starting, and never writes to the catalog or copies its log: a
// second process that did could meet the bug that store/catalog/sqlite/checkpoints.c avoids. A view
// belongs to one thread.
#pragma once

#include "store/catalog/sqlite/file.h"
#include "store/store.h"

#include <sys/stat.h>

struct view {
	struct folder folder;
	struct db *db;
	int64_t schema_version;

	bool is_unguarded; // no server had the catalog open, so it is read without locks
	struct stat catalog;
};

// Refuses a folder that has no catalog, or one from a newer build. Close it even after a failure.
bool view_open(struct view *view, const char *path, struct error *err);
void view_close(struct view *view);
// Whether what has been read so far can be trusted. It cannot if a server has started under an
// unguarded view; a new view would be a guarded one.
bool view_has_held(const struct view *view);
