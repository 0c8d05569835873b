// Empties a spool into the server, oldest dump first. A dump is deleted only once it has been
// acknowledged. One that is refused for good stays, where it still counts towards the spool's
// limits, and NAME.dmp.refused beside it says why and keeps it from being sent again.
//
// Any number of processes may try at once; one of them does the work. It prints nothing, and may
// run on any one thread.
#pragma once

#include "clients/cli/delivery/post.h"

#define REFUSAL_SUFFIX ".refused"
#define PATIENCE_FOREVER UINT64_MAX

struct spool_sender {
	const char *folder;
	struct post post;
	uint64_t patience; // for how many seconds without progress it goes on trying
	bool watches;	   // it waits for more when the spool is empty, and for its turn

	void (*on_try)(void *context, const char *path, const struct post_result *result);
	void (*on_pause)(void *context, uint64_t milliseconds, const struct error *why); // or NULL
	void *context;

	size_t unsent; // as of its last look
	bool is_left_to_another;
};

// Fails if it has left behind a dump that it should have sent.
bool spool_sender_run(struct spool_sender *sender, struct error *err);
