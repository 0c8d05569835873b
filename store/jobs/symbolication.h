// One request to symbolicate, which a worker both reads and answers: see unspool_symbolicate. It
// belongs to one thread at a time.
#pragma once

#include "store/jobs/lanes.h"

struct symbolication {
	struct bytes request; // borrowed

	struct buffer reply; // for the caller to take
	struct task task;
};

// Does not block. Completes with ERR_INVALID if the request is wrong.
void symbolication_start(struct store *store, struct symbolication *symbolication,
			 struct completion *completion);
void symbolication_deinit(struct symbolication *symbolication);
