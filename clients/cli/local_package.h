// A package on this machine, unpacked once into the cache. For one thread at a time.
#pragma once

#include "clients/cli/local_file.h"
#include "packages/unpack.h"

struct package_settings {
	const char *cache_folder; // NULL for the usual one
	const char *converter;	  // the path of dump_syms, or NULL
	uint64_t max_size;
};

struct local_package {
	member_list members;
	struct bytes bundle; // mapped
};

// Strings live in the arena. A package that passes a limit has one member, which says so.
bool local_package_open(struct local_package *package, const struct local_file *file,
			struct bytes contents, struct package_settings settings,
			struct arena *arena, struct error *err);
void local_package_close(struct local_package *package);
