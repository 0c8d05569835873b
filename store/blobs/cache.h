// Keeps a node's indexes and spare files within --cache-size, where a bucket has what they are
// copies of. Without one it does nothing. Safe from any thread that may block.
//
// Any file may go at any moment, so open it first: one that is open stays of use.
#pragma once

#include "store/store.h"

// After a file has been moved in.
void cache_add(struct store *store, uint64_t size);
// Marks a file as used.
void cache_touch(int fd);
// Counts them all afresh, and removes those that have to go.
void cache_trim(struct store *store);
