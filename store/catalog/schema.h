// The catalog's tables, as the list of migrations that made them.
#pragma once

#include "store/catalog/db.h"

// Brings the catalog up to date in one transaction, or refuses one that is newer than this build.
bool schema_migrate(struct db *db, struct error *err);

int64_t schema_latest(void);
// In a transaction, which it fails if the catalog is from a newer build.
int64_t schema_version(struct db *db);
// Fails for such a catalog too, and touches none of its files: even to open it as usual and close
// it would copy its log into it. This process must not have it open. Other faults are left to be
// found.
bool schema_refuse_newer(const char *path, struct error *err);
