// How the store ends an operation that outlasts the call that began it. The operation and all that
// it borrows belong to the store until then.
#pragma once

#include "base/error.h"

struct completion {
	// Called once, from any thread, perhaps before the first call returns. It must not block.
	void (*notify)(void *context);
	void *context;
	struct error err; // ERR_NONE on success
};

static inline void complete(struct completion *completion)
{
	completion->notify(completion->context);
}
