// Leasing jobs on PostgreSQL. Private to this folder.
#pragma once

#include "store/catalog/db.h"

// Makes the jobs of nodes that have gone due again. It may run aside.
void leases_take_back(struct db *db);
