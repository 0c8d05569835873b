// The catalog's tables in PostgreSQL: those of schema.h, and what only several nodes need. Private
// to this folder.
#pragma once

#include "store/catalog/db.h"

// Both run in the caller's transaction. This one creates or migrates them.
void tables_update(struct db *db);
// Fails unless they are up to date.
void tables_require(struct db *db);
