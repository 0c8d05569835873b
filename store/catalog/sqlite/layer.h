// A layer between SQLite and the disk, which replaces some methods of some files. Private to the
// catalog. Safe from any thread.
#pragma once

#include "base/bytes.h"

#include <sqlite3.h>

// What a layer keeps for each of its files starts with this.
struct overlay {
	sqlite3_io_methods methods;
	const sqlite3_io_methods *lower;
};

struct layer {
	sqlite3_vfs vfs; // first, as SQLite hands it back
	sqlite3_vfs *lower;

	const char *name;
	int kinds; // of file, as SQLITE_OPEN_* bits
	size_t overlay_size;
	// Replaces methods, and returns SQLite's status. After a failure none of them is called.
	int (*cover)(struct overlay *overlay, const char *path);
};

// Registers it over the named one, or over the system's for NULL. If it cannot, opening fails.
void layer_register(struct layer *layer, const char *lower);

static inline struct overlay *layer_overlay(const struct layer *layer, const sqlite3_file *file)
{
	return (void *)((char *)file + layer->lower->szOsFile);
}
