// Tells the application's own functions from the system's and the runtimes', by the grouping rules.
// It serves one snapshot on one thread, and borrows the rules.
#pragma once

#include "base/counter.h"
#include "unwind/analysis/calls.h"

struct ownership {
	const struct snapshot *snapshot;
	const struct grouping_rules *rules;

	struct rule_memo {
		struct counter ranks; // by the function's key, or the module's address
		uint64_t steps;	      // spent on them
	} functions, modules;
	struct buffer plain, repaired;
};

// It starts with what is known of the crashing thread's calls, as long names are slow to make
// plain.
void ownership_init(struct ownership *ownership, const struct snapshot *snapshot,
		    const struct grouping_rules *rules, const struct calls *calls);
// `module` may be NULL.
bool ownership_is_in_app(struct ownership *ownership, const struct module *module,
			 const struct place *place);
// If memory ran out on the way, this fails the snapshot's arena.
void ownership_deinit(struct ownership *ownership);
