// The symbol files of a session, and the indexes built from them. Unlike the CLI's shelf, it looks
// at no file that it was not given and writes none. A zeroed one is ready, and owns its files and
// indexes. For one thread at a time.
#pragma once

#include "base/interner.h"
#include "unwind/include/engine.h"

struct held_file {
	const char *path;
	struct bytes contents;
	struct object_summary summary;

	// Of the module that was gathered from this file, once that has been asked for.
	struct buffer index_bytes;
	struct index *index;
	struct error *failure; // in place of an index
	size_t member_count;
};

typedef VECTOR(struct held_file *) held_files;

struct holdings {
	struct arena arena;
	held_files files;
	struct interner ties;	 // families and links
	VECTOR(held_files) tied; // for each of those, the files that are of it or offer it
};

void holdings_deinit(struct holdings *holdings);

bool holdings_add(struct holdings *holdings, const char *path, struct error *err);

// Its indexes last until a file is added.
struct symbol_source holdings_source(struct holdings *holdings);

// The index of the module with that id or path, which lasts as long; or NULL.
const struct index *holdings_index(struct holdings *holdings, const char *module,
				   struct error *err);
