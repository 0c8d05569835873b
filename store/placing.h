// Counts a crash whose report or failure has just been saved: in its group, among the versions and
// annotation keys that are known, and against its sender's quota. Only now is it known what bug the
// crash is, so only now can it be judged one too many, and be dropped. That is judged once.
// It may also reopen its group, or be news to webhooks.
#pragma once

#include "store/erasure.h"
#include "store/versions.h"

// Belongs to one thread at a time.
struct placing {
	struct store *store;
	int64_t crash;
	struct bytes annotation_keys, traits, annotations; // its report's; see store/reports.h

	// So commit durably, and end it on a thread that may block. The caller sets it unless it
	// knows better, and placing_begin looks.
	bool may_leave_blobs;

	bool was_dropped;
	uint64_t room;
	struct erasure erasure;
	struct arena arena;
	int64_t alerts_due;	   // 0 if it has queued no job for webhooks
	const char *newly_limited; // its sender, at the first crash in an hour that a quota touches
};

// Before the transaction. It may block.
bool placing_begin(struct placing *placing, struct error *err);
void placing_apply(struct db *db, struct placing *placing);
// After the commit.
void placing_end(struct placing *placing);
void placing_deinit(struct placing *placing);

// Erases a crash that has just been placed, unless it has been sent again, and gives its sender
// back what it was charged. Call `erasure_finish` after the commit.
void placing_undo(struct db *db, const char *id, const char *sender, struct erasure *erasure);
