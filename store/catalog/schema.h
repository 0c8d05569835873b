// The catalog's tables, as the list of migrations that made them.
#pragma once

#include "store/catalog/db.h"

// Brings the catalog up to date in one transaction, or refuses one that is newer than this build.
bool schema_migrate(struct db *db, struct error *err);
