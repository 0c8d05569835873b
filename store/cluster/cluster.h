// What a store does as one node of several: it shares a catalog in PostgreSQL and a bucket, hears
// of the others' work, and tidies up after any that has gone. For store.c.
#pragma once

#include "store/store.h"

// Opens the catalog and the bucket.
bool cluster_join(struct store *store, struct error *err);
// Once there are lanes and watches.
bool cluster_start(struct store *store, struct error *err);
// Ends its threads, before the catalog closes.
void cluster_stop(struct store *store);
// After that.
void cluster_destroy(struct store *store);
