// Posts a test message to a webhook, once and at once. Its result is kept like any other's.
#pragma once

#include "store/jobs/lanes.h"
#include "store/webhooks/post.h"

struct trial {
	int64_t webhook;
	struct arena *arena;
	struct posting posting;
	struct task task;
};

// It completes without an error even if the message was not delivered.
void trial_start(struct store *store, struct trial *trial, struct completion *completion);
