// What is remembered of imports that have expired: the hashes by which a resend is known, and where
// each is counted. An old backlog may expire as it arrives, and sending it again must not count it
// twice. Every function runs in its caller's transaction.
#pragma once

#include "store/digest.h"
#include "store/search/tallies.h"

// Call it just before the crash is erased. One that was not imported is passed over.
void expired_import_remember(struct db *db, int64_t crash, struct tally tally);
// For one that is about to be stored again: if the key is known, its group counts it no more.
void expired_import_forget(struct db *db, const struct digest *key);
void expired_imports_move(struct db *db, int64_t from_group, int64_t to_group);
