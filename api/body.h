// A request's body on its way to a route: inflated as it arrives, and held to a limit. It belongs
// to its call. A zeroed one accepts nothing.
#pragma once

#include "base/decompress.h"

struct size_limit {
	uint64_t size;
	const char *what, *flag; // "a snapshot", "--max-crash-size"; the flag may be NULL
	uint64_t allowance;	 // on top of that, for what surrounds the thing itself
};

// Fails with ERR_LIMIT, naming the limit and its flag.
bool size_limit_check(const struct size_limit *limit, uint64_t size, struct error *err);

struct body {
	// Set by the route.
	decompress_sink *sink;
	void *context;
	struct size_limit limit;
	bool salvages; // deliver what can be had from a damaged body, rather than fail

	const char *damage; // what was wrong with a body that was salvaged; static
	uint64_t wire_size, size;
	struct z_stream_s *gzip;
	bool at_member_end;
	bool has_more; // to deliver, even if it is fed nothing
};

// `encoding` may be NULL, and `declared_size` 0.
bool body_begin(struct body *body, const char *encoding, uint64_t declared_size, struct error *err);
// Takes from the start of the input, and calls the sink at most once, with at most 256 KiB.
bool body_feed(struct body *body, struct bytes *input, struct error *err);
bool body_end(struct body *body, struct error *err);
void body_deinit(struct body *body);

// An allowance for the memory that it takes to inflate this body and split it.
uint64_t body_overhead(const struct body *body);
