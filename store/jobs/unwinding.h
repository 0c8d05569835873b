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
	struct original original; // borrowed for the pass

	// The results, which last until the next pass or unwinding_deinit.
	struct bytes members;	       // of the report's JSON object, without its braces
	struct report report;	       // all but `packed`; after a failure, perhaps its labels
	VECTOR(struct lookup) lookups; // set even if the pass failed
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
// Records that the modules which it found have been of use. It takes the unwinding.
transaction unwinding_note_uses;
void unwinding_deinit(struct unwinding *unwinding);
