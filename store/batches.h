// A batch takes a selection of crashes through reprocessing or deletion; the API calls it a job. It
// keeps their numbers and not its query, which may name the person who is to be forgotten.
//
// Functions that take a `db` run in their caller's transaction, and the rest may block. Results
// live in the caller's arena.
#pragma once

#include "store/selection.h"

// The numbers are stored.
enum batch_kind {
	BATCH_REPROCESS = 0,
	BATCH_DRY_RUN = 1,
	BATCH_DELETE = 2,
};

// What became of one crash. To be erased is to be changed.
enum fate {
	FATE_CHANGED,
	FATE_UNCHANGED,
	FATE_SKIPPED, // it is gone, or its dump is, or symbols that its report was made with
	FATE_FAILED,
	FATE_COUNT,
};

struct move {
	const char *product, *from, *to; // the last two are signatures
	int64_t crashes;
};

struct batch {
	int64_t number;
	enum batch_kind kind;
	const char *query;	// redacted
	const char *actor;	// may be NULL
	int64_t created, ended; // the second is 0 while it runs
	bool is_cancelled;
	int64_t total, fates[FATE_COUNT];
	int64_t moved;	    // crashes whose signature changed
	struct move *moves; // of those, the largest first; perhaps not all
	size_t move_count;
};

// Takes the kind, query and actor from `batch`, and fills in the rest.
bool batch_start(struct store *store, const struct selection *selection, struct batch *batch,
		 struct error *err);
// These two fail with ERR_NOT_FOUND. To cancel one that has ended does nothing.
bool batch_get(struct store *store, int64_t number, struct arena *arena, struct batch *batch,
	       struct error *err);
bool batch_cancel(struct store *store, const struct batch *batch, const char *actor,
		  struct error *err);
// The newest first, without their moves.
bool batches_list(struct store *store, struct page *page, struct arena *arena,
		  struct batch **batches, struct error *err);

// For the jobs.

#define BATCH_STEP 256 // few enough that crashes which share the commit are not kept waiting

// Takes up to BATCH_STEP of the crashes that it has yet to reach, and returns how many.
size_t batch_take(struct db *db, int64_t batch, int64_t crashes[BATCH_STEP]);
// Unless it deletes, this ends it with its last crash.
void batch_count(struct db *db, int64_t batch, enum fate fate, int64_t crashes);
void batch_count_move(struct db *db, int64_t batch, const struct move *move);
void batch_end(struct db *db, int64_t batch);
// After a deletion: drops the moves that name only signatures which no group has any more.
void batches_forget_signatures(struct db *db);

// The subject of a JOB_REPROCESS is a batch's number above a crash's.
#define CRASH_NUMBER_BITS 36

static inline int64_t reprocess_subject(int64_t batch, int64_t crash)
{
	return batch << CRASH_NUMBER_BITS | crash;
}
