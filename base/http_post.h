// One blocking POST to a receiver that is not trusted to answer soon, or briefly. Only its status
// is wanted: no redirect is followed and no body is read. Safe from any thread.
#pragma once

#include "base/error.h"

struct http_post {
	const char *url;
	const char *const
		*headers; // each "Name: value", in the program's own words; ends with NULL
	struct bytes body;
	long max_seconds;
	int cancel_fd; // once this is readable, the call ends within a second

	long status;
	bool was_cancelled;
};

// Succeeds if there was an answer, whatever its status. The error holds no part of the URL.
bool http_post(struct http_post *post, struct error *err);
