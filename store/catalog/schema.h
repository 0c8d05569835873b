// The catalog's tables, as the list of migrations that made them.
#pragma once

#include "store/catalog/db.h"

// Brings the catalog up to date in one transaction, or refuses one that is newer than this build.
bool schema_migrate(struct db *db, struct error *err);
// The same, in the caller's transaction.
void schema_update(struct db *db);

int64_t schema_latest(void);
// In a transaction, which it fails if the catalog is from a newer build.
int64_t schema_version(struct db *db);
