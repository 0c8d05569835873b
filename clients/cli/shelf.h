// The symbol files in reach: those that the user gave, and those of this machine's own that have
// been looked at. A zeroed shelf is ready, and owns its files. For one thread at a time.
#pragma once

#include "base/interner.h"
#include "clients/cli/local_file.h"

typedef VECTOR(struct local_file *) file_list;

struct shelf {
	const char *cache_folder;   // NULL for the usual one
	uint64_t max_unpacked_size; // 0 for the default
	struct arena arena;
	file_list given;

	const char *converter;
	bool has_sought_converter;
	VECTOR(struct bytes)
	bundles; // mapped for good, as another run may replace them in the cache

	// What was found at each path of this machine's, if anything.
	struct interner paths;
	file_list at_path;

	// The given files that offer each link, as far as they have been inspected.
	struct interner links;
	VECTOR(file_list) offerers;
	struct interner surveyed; // the kinds of link for which they have
};

void shelf_deinit(struct shelf *shelf);

// Takes in a file, a package, or what lies beneath a folder. It complains of each symbol file that
// cannot be used, and fails if the path cannot be read, or is a file that gave nothing.
bool shelf_add(struct shelf *shelf, const char *path);

// The plain symbol file at a path that may be a stranger's text, or NULL. It says nothing.
struct local_file *shelf_file_at(struct shelf *shelf, const char *path);

// The given files that offer a link; valid until the next call.
file_list shelf_offerers(struct shelf *shelf, const char *link);
