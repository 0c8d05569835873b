// An index as it lies on disk: the engine's bytes, then their CRC-32. That catches every kind of
// damage, so an index needs no sync. For a worker's one thread.
#pragma once

#include "base/vector.h"
#include "unwind/include/engine.h"

#include <sys/stat.h>

bool index_file_write(int fd, struct bytes index, struct error *err);
// Compares its checksum, and parses nothing: so this one is for any process.
bool index_file_is_whole(int fd, uint64_t size);

// A mapping keeps its inode's number from being used again. A file that has been written over since
// it was checked counts as another.
bool is_same_file(const struct stat *a, const struct stat *b);

struct mapped_index {
	struct stat file;
	struct bytes bytes;
	struct index *index;
	uint64_t last_use;
};

// Keeps indexes mapped from one crash to the next. A zeroed cache is ready.
struct index_cache {
	VECTOR(struct mapped_index) entries; // in the order of their inodes
	uint64_t uses, mapped_size;
};

// The index lasts until the next trim, and the descriptor may be closed. Fails with ERR_MALFORMED
// if the file is damaged or of another version.
const struct index *index_cache_get(struct index_cache *cache, int fd, struct error *err);
// Unmaps the least recently used if the cache is past its bounds. Returns whether it did.
bool index_cache_trim(struct index_cache *cache);
