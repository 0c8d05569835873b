// The two things that have to be known of a Sentry event before a worker parses it: whether it is
// whole, and whose it is. It is fed in pieces of any size, and a zeroed one is ready.
#pragma once

#include "base/arena.h"

struct event_outline {
	size_t depth;
	bool has_closed, has_stray_text;
	bool in_string, is_escaped;
	bool in_value, in_release; // of the event's own members

	// As they are spelled in JSON, quotes and all.
	struct event_string {
		uint8_t data[512];
		size_t size;
	} current, release;
};

void event_outline_feed(struct event_outline *outline, struct bytes piece);
// Whether it was one object, with its brackets closed.
bool event_outline_is_whole(const struct event_outline *outline);
// The NAME of a release NAME@VERSION, or NULL.
const char *event_outline_product(const struct event_outline *outline, struct arena *arena);
