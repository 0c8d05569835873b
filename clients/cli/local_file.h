// A symbol file that has been seen, but is not kept open. Its strings live in the arena that it was
// described with. For one thread at a time.
#pragma once

#include "unwind/include/engine.h"

struct local_file {
	const char *path; // for a member of a package, only for people
	uint64_t stamp;	  // changes whenever the file does
	struct object_summary summary;
	const char *debug_link; // the name in its .gnu_debuglink, or NULL; known once inspected
	bool is_inspected;
	bool is_member;
	struct bytes member; // in its package's bundle, which stays mapped
};

// Sets the path and the stamp, without opening it. Only a regular file will do.
bool local_file_find(struct local_file *file, const char *path, struct arena *arena,
		     struct error *err);

// The contents last until the mapping is passed to file_unmap.
bool local_file_map(const struct local_file *file, struct bytes *mapping, struct bytes *contents,
		    struct error *err);

// Fills in its links, once, and leaves a note in the cache. A failure is complained of, and leaves
// the file with none.
void local_file_inspect(struct local_file *file, const char *cache_folder, struct arena *arena);
// Whether inspecting it for this link is worth a pass over the file, to judge by its headers.
bool local_file_may_offer(const struct local_file *file, const char *link);
// Of a file that has been inspected.
bool local_file_offers(const struct local_file *file, const char *link);
