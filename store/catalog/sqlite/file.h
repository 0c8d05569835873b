// A catalog that is one SQLite file, and one server's. See catalog.h.
#pragma once

#include "store/catalog/catalog.h"
#include "store/catalog/sqlite/connection.h"

// Creates or migrates it. One from a newer build is refused, and not written to.
struct catalog *catalog_open(const char *path, struct error *err);
// Fails for a catalog from a newer build, and touches none of its files: even to open it as usual
// and close it would copy its log into it. This process must not have it open. Other faults are
// left to be found.
bool catalog_refuse_newer(const char *path, struct error *err);
