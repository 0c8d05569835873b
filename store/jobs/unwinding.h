// One pass of a snapshot through a worker, whose questions about symbols are answered on the way.
// It changes no crash; for that see process.h.
#pragma once

#include "base/vector.h"
#include "store/fetches.h"
#include "store/jobs/lanes.h"
#include "store/originals.h"
#include "store/reports.h"

// Belongs to one thread at a time.
struct unwinding {
	const struct original *original; // borrowed for the pass
	bool is_for_storing;
	bool is_a_use; // of the modules that it finds: see store/symbol_use.h

	// The results, which last until the next pass or unwinding_deinit.
	struct report report;	// if it is for storing; after a failure, perhaps its labels
	lookup_list lookups;	// set even if the pass failed
	struct edition edition; // of the catalog, from before the first of those
	struct wishes wishes;

	struct message reply;
	struct arena arena;
	struct task task;
};

// OUTCOME_AGAIN means that an index was missing or out of date, and is being rebuilt.
enum outcome unwinding_run(struct worker *worker, struct unwinding *unwinding, struct error *err);
// The same for a request, beside live crashes.
void unwinding_start(struct store *store, struct unwinding *unwinding,
		     struct completion *completion);
// The report of one that is not for storing, as JSON. The caller takes the buffer.
struct buffer unwinding_take_json(struct unwinding *unwinding);
void unwinding_deinit(struct unwinding *unwinding);
