// Erases crashes: their rows in the caller's transaction, and their blobs once that has committed.
// An erasure belongs to one thread at a time, and a zeroed one is ready.
#pragma once

#include "base/vector.h"
#include "store/blobs/blobs.h"

struct erasure {
	key_list blobs;
};

// Call it at the start of each run of the transaction.
void erasure_deinit(struct erasure *erasure);
void crash_erase(struct db *db, int64_t crash, struct erasure *erasure);
// The same, but its group goes on counting it.
void crash_expire(struct db *db, int64_t crash, struct erasure *erasure);
// Erases only the snapshot and the attachments of one that is not queued, and returns their size.
// Its report is never made again.
int64_t dump_expire(struct db *db, int64_t crash, struct erasure *erasure);
// After a durable commit. It may block, unless the crash had no blobs.
void erasure_finish(struct store *store, struct erasure *erasure);
