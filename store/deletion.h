// Deleting a crash because someone asks, which goes further than store/erasure.h: whatever else in
// the catalog tells of the crash goes too. No trace is left once catalog_purge has followed.
#pragma once

#include "store/batches.h"
#include "store/erasure.h"

// In the caller's transaction. Returns false if there is no such crash.
bool crash_delete(struct db *db, int64_t crash, struct erasure *erasure);

// Deletes one crash, even one that was dropped over quota, or fails with ERR_NOT_FOUND. It may
// block. Of `purge` it takes the actor. If readers keep it from purging the catalog, it starts that
// batch to do so, which then has a number.
bool crash_delete_now(struct store *store, const char *id, struct batch *purge, struct error *err);
