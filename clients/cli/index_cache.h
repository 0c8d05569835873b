// Indexes of this machine's files, kept in a folder so that only the first use pays for building.
// For the main thread only.
#pragma once

#include "unwind/include/unspool.h"

// A symbol file that has been seen, but is not kept open.
struct local_file {
	const char *path;
	uint64_t stamp; // changes whenever the file does
	struct object_summary summary;
};

struct cached_index {
	struct index *index;
	struct bytes mapped;
	struct buffer built; // in place of `mapped`, when it was just built
};

// Strings live in the arena.
bool local_file_describe(struct local_file *file, const char *path, struct arena *arena,
			 struct error *err);

// `folder` is NULL for the user's usual cache. One that cannot be written costs only time.
bool cached_index_open(struct cached_index *out, const char *folder,
		       const struct local_file *const *files, size_t count, struct error *err);
void cached_index_close(struct cached_index *cached);
