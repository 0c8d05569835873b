// The folder that keeps what is slow to work out, so that only the first use of a file pays. One
// that cannot be written costs only time. For one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/file.h"

enum cache_kind {
	CACHE_INDEX,
	CACHE_NOTE,	// what a file is, and what it needs and offers
	CACHE_UNPACKED, // the symbol files of a package
};

// `folder` is NULL for the user's usual one. Gives NULL if there is none.
const char *cache_path(struct arena *arena, const char *folder, enum cache_kind kind,
		       uint64_t name);
// Whether a file is named like one of the cache's.
bool is_cache_file(const char *path);

// These take what cache_path gave. Another run sees the whole entry or none of it.
bool cache_draft_open(struct file_draft *draft, const char *path, struct error *err);
bool cache_save(const char *path, struct bytes contents, struct error *err);
