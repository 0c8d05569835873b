// Posts one message, signed as the Standard Webhooks specification has it. Safe from any thread
// that may block.
#pragma once

#include "base/arena.h"

#define POST_SECONDS 10

struct posting {
	int64_t number; // in the outbox; 0 for a test
	const char *id, *url;
	const char *secret; // NULL if it is not to be signed
	struct bytes body;

	bool is_delivered, was_interrupted;
	char result[128];
};

// It gives up once `cancel_fd` is readable.
void post_message(struct posting *posting, int cancel_fd);
// "whsec_" and a random key in base64.
const char *signing_secret_random(struct arena *arena);
