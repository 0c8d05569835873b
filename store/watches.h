// Lets a request wait for a crash to be processed without holding a thread. Safe from any thread.
#pragma once

#include "store/completion.h"

#include <sys/queue.h>

struct watch {
	int64_t crash, deadline;
	bool is_for_any; // and not for `crash`: each new crash's report ends the oldest such watch
	struct completion *completion;
	struct error verdict; // set if processing found that the snapshot cannot be read
	TAILQ_ENTRY(watch) link;
};

struct watches *watches_start(struct error *err);
// No watch may be left.
void watches_stop(struct watches *watches);

// Borrows the watch, and completes it when the crash leaves the queue or the deadline passes.
void watches_add(struct watches *watches, struct watch *watch);
void watches_notify(struct watches *watches, int64_t crash, const struct error *verdict);
// Says that a new crash has left the queue.
void watches_notify_any(struct watches *watches);
