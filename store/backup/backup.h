// Backups and restores, which are one job: to copy a catalog as of one moment, and the originals
// that it then had. A server may be using the source, and need not know. These are for a process of
// their own.
//
// Blobs go first and the catalog last, by one rename. Until then the destination is the whole
// backup that it was, with some files to spare; after it, those that the new catalog lacks go.
#pragma once

#include "base/error.h"

struct backup_summary {
	int64_t crashes, symbol_files;
	uint64_t catalog_size;
	uint64_t copied_files, copied_size, removed_files;
	uint64_t lost_files; // missing or damaged in the source; each is logged
};

// The reserve is as for folder_open, and is kept if both folders are on one disk.
bool backup_make(const char *data, const char *backup, uint64_t reserve,
		 struct backup_summary *summary, struct error *err);
// The data folder must be new or empty, or one whose restore was interrupted.
bool backup_restore(const char *backup, const char *data, struct backup_summary *summary,
		    struct error *err);
