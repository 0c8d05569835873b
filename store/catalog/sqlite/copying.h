// Copies the catalog as one transaction sees it, while others go on writing.
#pragma once

#include "store/catalog/sqlite/connection.h"

// The room that the copy will take.
uint64_t catalog_copy_size(struct db *db);
// In a transaction that has read something. The file must be empty. When this succeeds, the copy is
// scrubbed and synced, and needs no log beside it.
bool catalog_copy(struct db *db, const char *path, struct error *err);
