// Indexes of this machine's files, kept in the cache. For one thread at a time.
#pragma once

#include "clients/cli/local_file.h"

struct cached_index {
	struct index *index;
	struct bytes mapped;
	struct buffer built; // in place of `mapped`, when the cache would not take it
};

// Stays the same for as long as the index of those files would.
uint64_t cached_index_name(struct local_file *const *files, size_t count);

// `folder` is NULL for the user's usual cache.
bool cached_index_open(struct cached_index *out, const char *folder,
		       struct local_file *const *files, size_t count, struct error *err);
void cached_index_close(struct cached_index *cached);
