// Finds symbols without a server: among the files that the user named, and by id among this
// machine's own binaries and debug files. A zeroed one is ready. Its symbol source is safe from any
// thread, and the rest is for the main one.
#pragma once

#include "base/options.h"
#include "clients/cli/index_cache.h"
#include "clients/cli/shelf.h"

struct local_answer {
	const struct index *indexes[UNSPOOL_MAX_CANDIDATES];
	size_t count;
};

struct local_symbols {
	string_list paths; // this and the next are the options, as they were typed
	const char *max_size;

	struct shelf shelf;
	// One module may be asked for under many paths.
	struct interner index_names;
	VECTOR(struct cached_index) open; // in the same order, and empty for one that failed
	// A batch of crashes asks the same questions again and again.
	struct interner questions;
	VECTOR(struct local_answer) answers;
};

void local_symbols_deinit(struct local_symbols *symbols);

// The entries of a command's table of options.
// clang-format off
#define LOCAL_SYMBOLS_OPTIONS(symbols) \
	{ "symbols", "PATH", "a symbol file, a package or a folder of them; may be repeated", \
	  .list = &(symbols)->paths }, \
	{ "cache", "DIR", "where to keep indexes (default ~/.cache/unspool)", \
	  "UNSPOOL_CACHE", .text = &(symbols)->shelf.cache_folder }, \
	{ "max-symbol-size", "SIZE", "of what one package unpacks to (default 16G)", \
	  "UNSPOOL_MAX_SYMBOL_SIZE", .text = &(symbols)->max_size }
// clang-format on

// Takes in what those options name, as shelf_add does. Complains and returns false on failure.
bool local_symbols_start(struct local_symbols *symbols, const struct usage *usage);

struct symbol_source local_symbols_source(struct local_symbols *symbols);

// The index of the one module that a file or a package holds, with whatever else of it is in reach.
// Complains and returns NULL on failure.
const struct index *local_symbols_open(struct local_symbols *symbols, const char *path);
