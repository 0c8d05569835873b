// One pass of a package through a worker, which leaves its symbol files side by side in a temporary
// file. An unpacking belongs to one thread.
#pragma once

#include "packages/unpack.h"
#include "store/blobs/spool.h"
#include "store/jobs/worker.h"

struct unpacking {
	struct spool bundle;
	member_list members; // with their strings in the arena
};

// Release the unpacking even after a failure.
enum outcome unpacking_run(struct worker *worker, int fd, const char *name, struct arena *arena,
			   struct unpacking *unpacking, struct error *err);
// Copies a member into an empty spool and finishes it; or gives the reason that it has no bytes.
enum outcome unpacking_extract(const struct unpacking *unpacking, const struct member *member,
			       struct spool *spool, struct error *err);
void unpacking_deinit(struct unpacking *unpacking);
