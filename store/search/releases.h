// A number for each product and version that is in use, for the ledger to hold in their place. An
// unknown product or version is empty. Every function runs in its caller's transaction.
#pragma once

#include "store/catalog/db.h"

// Returns its number, having counted that many more crashes that refer to it.
int64_t release_take(struct db *db, const char *product, const char *version, int64_t crashes);
// One fewer does. The last takes the release away.
void release_give_back(struct db *db, int64_t number);

// Returns false if there is none. The strings live in the arena.
bool release_read(struct db *db, int64_t number, struct arena *arena, const char **product,
		  const char **version);
