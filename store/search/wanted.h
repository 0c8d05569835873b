// The modules whose symbols the matching crashes lack, by how many crashes each would mend. It
// belongs to one thread at a time, and its results live in the query's arena.
#pragma once

#include "store/search/query.h"
#include "store/store.h"

struct lacking_module {
	const char *name;
	const char *debug_id, *code_id; // each may be NULL
	int64_t crashes;
	int64_t crashing_threads; // the crashes whose crashing thread has a frame in it
};

struct wanted_list {
	struct query *query;
	struct page page;

	struct lacking_module *modules;
};

transaction wanted_list_read;
