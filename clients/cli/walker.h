// Turns files into reports with no server, on any number of threads at once.
#pragma once

#include "base/parallel.h"
#include "clients/cli/backlog.h"
#include "clients/cli/local_symbols.h"

#define MAX_ATTACHED 8

// Set the options, and leave the rest zeroed.
struct walker {
	struct local_symbols symbols;
	const struct grouping_rules *rules; // borrowed; NULL for the built-in ones
	bool is_batch;			    // so each report says which file it is of

	struct metadata_file attached[MAX_ATTACHED];
	size_t attached_count;
	struct unspool *processors[MAX_PARALLEL_THREADS];
};

void walker_deinit(struct walker *walker);

// Gives every crash a file that describes it or its generated code. The path is borrowed.
bool walker_attach(struct walker *walker, const char *path, struct error *err);

struct walk {
	struct error err; // ERR_NONE if the rest is set
	struct buffer report;
	const char *signature, *product, *version; // "" if unknown
	bool lacks_symbols;
	struct arena arena;
};

// Fills in a zeroed walk. `worker` is as for a parallel_task.
void walker_run(struct walker *walker, unsigned worker, const struct backlog_entry *entry,
		struct walk *walk);
void walk_deinit(struct walk *walk);
