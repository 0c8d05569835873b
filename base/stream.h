// Bytes that are pulled a piece at a time, so that streams can be stacked in constant memory. As a
// cursor does, a stream remembers failure: read to the end, then test `failure`. For one thread.
#pragma once

#include "base/error.h"

#define STREAM_HEAD_SIZE 512

// A source puts this first in a struct of its own, and sets `produce`.
struct stream {
	// Gives the next piece, or none at the end. It may set `failure` along with a last piece.
	struct bytes (*produce)(struct stream *stream);
	struct error failure;

	bool has_ended;
	struct bytes peeked, held; // made, and yet to be read
	uint8_t head[STREAM_HEAD_SIZE];
};

static inline struct stream stream_over(struct bytes contents)
{
	return (struct stream){ .held = contents, .has_ended = true };
}

static inline bool stream_failed(const struct stream *stream)
{
	return stream->failure.code != ERR_NONE;
}

// At most 1 MiB, valid until the next call; empty at the end.
struct bytes stream_next(struct stream *stream);
// The first STREAM_HEAD_SIZE bytes, or as many as there are. Only for a stream that is yet unread.
struct bytes stream_peek(struct stream *stream);
// Reads and drops the rest.
void stream_drain(struct stream *stream);
