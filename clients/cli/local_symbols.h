// Finds symbols without a server: among the files that the user named, and by id among this
// machine's own binaries and debug files. A zeroed one is ready. For the main thread only.
#pragma once

#include "base/interner.h"
#include "clients/cli/index_cache.h"

struct local_answer {
	const struct index *indexes[UNSPOOL_MAX_CANDIDATES];
	size_t count;
};

struct local_symbols {
	const char *cache_folder; // NULL for the usual one
	struct arena arena;
	VECTOR(const struct local_file *) given;
	VECTOR(struct cached_index) open;
	// A batch of crashes asks the same questions again and again.
	struct interner questions;
	VECTOR(struct local_answer) answers;
};

void local_symbols_deinit(struct local_symbols *symbols);

// Takes in a file, or the symbol files beneath a folder. Complains and returns false on failure.
bool local_symbols_add(struct local_symbols *symbols, const char *path);

struct symbol_source local_symbols_source(struct local_symbols *symbols);

// The index of one file, together with its debug file if this machine has that. Complains and
// returns NULL on failure.
const struct index *local_symbols_open(struct local_symbols *symbols, const char *path);
