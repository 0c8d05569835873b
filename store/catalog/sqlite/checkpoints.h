// Moves the catalog's log into its file on a thread of its own, while the writer goes on. The log
// starts afresh only when nothing is left in it, so the writer moves the last few pages itself.
// These functions are for the writer's thread, between transactions.
#pragma once

#include "store/catalog/sqlite/connection.h"

// The path is borrowed.
struct checkpoints *checkpoints_start(const char *path, struct error *err);
// Takes NULL too.
void checkpoints_stop(struct checkpoints *checkpoints);

// After each commit. It waits only if the disk is far behind.
void checkpoints_follow(struct checkpoints *checkpoints, struct db *writer);
// Waits until the log is left alone, as it then is until the next call.
void checkpoints_pause(struct checkpoints *checkpoints);
