// What is remembered of the latest crashes that were dropped over quota: enough for an id to lead
// to its group, and for a resend to get that id and be counted once. None of it is the user's data.
// Every function runs in its caller's transaction.
#pragma once

#include "store/crashes.h"
#include "store/digest.h"
#include "store/uuid.h"

// Call it just before the crash is erased. `signature` is NULL if it is the group's.
void dropped_remember(struct db *db, int64_t crash, int64_t group, const char *signature);
// Returns false if no crash with that id is remembered.
bool dropped_read(struct db *db, const char *id, struct arena *arena, struct crash *crash);
// The same, by one of its resend keys.
bool dropped_find(struct db *db, const struct digest *key, struct uuid *id);
// For one that is to be kept after all, or is refused. Its group counts it no more.
// Returns whether it had been dropped.
bool dropped_forget(struct db *db, const char *id);
