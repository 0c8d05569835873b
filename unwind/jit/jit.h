// Generated code: what no file holds, but the process or its JIT described. Each piece becomes a
// module with an index like any other's, when a walk first comes to it. Until one does, nothing is
// read. A jit serves one snapshot on one thread, and its modules live in the snapshot's arena.
#pragma once

#include "base/interner.h"
#include "unwind/jit/survey.h"

#define JIT_MODULE_NAME "[jit]" // for grouping rules and searches

// Set the first four members, leave the rest zeroed, and do not move it.
struct jit {
	struct snapshot *snapshot;
	const struct crash_input *input;
	// Finds one of the snapshot's own modules, with its index: a description may refer to it.
	struct module *(*binary_at)(void *context, uint64_t address);
	void *context;

	bool is_surveyed, is_over_budget, has_told_of_budget;
	struct survey survey;
	struct probe probe;		 // sees what the survey's does, and modules' constants too
	struct interner pieces;		 // that have been compiled
	VECTOR(struct module *) modules; // for each of those, or NULL
	struct jit_answer {
		uint64_t address;
		struct module *module;
	} recent[251]; // a prime, as code is aligned
	uint64_t bytes_left, claims_left;
	unsigned depth;
};

// NULL if nothing describes the address.
struct module *jit_module_at(struct jit *jit, uint64_t address);
// False until it has been asked for a module.
static inline bool jit_describes_anything(const struct jit *jit)
{
	const struct survey *survey = &jit->survey;
	return survey->registered.claims.count || survey->dumped.claims.count ||
	       survey->mapped.claims.count;
}

void jit_deinit(struct jit *jit);
