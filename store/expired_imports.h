// What is remembered of imports that have expired: the keys by which a resend is known, and where
// each is counted. An old backlog may expire as it arrives, and sending it again must not count it
// twice. Every function runs in its caller's transaction.
#pragma once

#include "store/search/tallies.h"

// Call it just before the crash is erased. One that was not imported is passed over.
void expired_import_remember(struct db *db, int64_t crash, struct tally tally);
// If the key is known, `crash` is that import, filed again. A key is a resend key, or the id that
// the import had, which an export of it bears. `product` is NULL if any will do.
bool expired_import_recognize(struct db *db, struct bytes key, const char *product, int64_t crash);
// For a crash that has just found its group. If it was recognized, it is forgotten and its tally is
// taken back. Returns the group that counted it, or 0.
int64_t expired_import_forget(struct db *db, int64_t crash);
void expired_imports_move(struct db *db, int64_t from_group, int64_t to_group);
