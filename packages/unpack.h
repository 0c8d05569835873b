// From what people ship to plain symbol files. Compressed files and archives are opened, and PDB,
// PE and Mach-O files are converted by dump_syms. Safe from any thread; it blocks.
//
// Everything found is appended to one file, the bundle. An archive's paths are only ever text, and
// its links are passed over, so neither can reach the file system.
#pragma once

#include "base/vector.h"
#include "unwind/include/engine.h"

#define DEFAULT_MAX_UNPACKED_SIZE (16 * GIB)
#define MAX_UNPACKED_ENTRIES 100000
#define MAX_UNPACK_DEPTH 3

// For a package that gives an empty list; it takes the file's description.
#define HOLDS_NO_SYMBOLS "this looks like %s, and holds no binary, debug file or symbol file"

// Runs dump_syms, one at a time, for a process that may not. See child.h for the arguments.
struct launcher {
	bool (*start)(void *context, const int fds[3], unsigned seconds, struct error *err);
	bool (*finish)(void *context, bool is_abandoned, int *status, struct error *err);
	void *context;
};

struct unpack_options {
	int bundle_fd;			 // an empty file, open for reading and writing
	uint64_t max_size;		 // of all that is decompressed
	const char *converter;		 // the path of dump_syms, or NULL
	const struct launcher *launcher; // NULL to run that as a child
	// Without a converter, PDB, PE and Mach-O files are kept as they are, and not refused.
	bool keep_foreign;
};

// A symbol file, or something that should have given one and did not.
struct member {
	const char *path;      // for people: "app.deb!/usr/bin/app". It may not be UTF-8.
	const char *name;      // a base name, without any suffix of compression
	uint64_t offset, size; // in the bundle; the offset is aligned to 64
	bool is_converted;
	enum error_code failure; // ERR_NONE, unless it has no bytes
	const char *reason;	 // for that
};

typedef VECTOR(struct member) member_list;

// Whether a file of this kind has to be unpacked before unspool_describe can take it.
static inline bool needs_unpacking(enum file_kind kind)
{
	return kind == FILE_COMPRESSED || kind == FILE_PACKAGE || kind == FILE_FOREIGN;
}

// A quick look, which sees through gzip and zstd: false for a file that is not worth unpacking.
bool may_hold_symbols(struct bytes file);

// Lists the symbol files in a file called `name`, in the order met, with strings in the arena.
// Other files are passed over, and damage costs only the damaged member, so the list may be empty.
// Fails past a limit (ERR_LIMIT) or for the machine's own trouble. Release the list either way.
bool unpack_symbols(struct bytes file, const char *name, const struct unpack_options *options,
		    struct arena *arena, member_list *members, struct error *err);

// Loads what unpacking otherwise would on first use, for a process that is about to lose its view
// of the file system. A failure is reported when it matters.
void unpack_preload(void);

// Where dump_syms is on PATH, or NULL.
const char *find_converter(struct arena *arena);
