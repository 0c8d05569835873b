// The operator's grouping rules: read and checked once at the start, and handed to each worker.
#pragma once

#include "store/store.h"

// Fills `store->grouping_rules`, if the settings name a file. Call it before any worker starts.
bool worker_rules_load(struct store *store, struct error *err);
