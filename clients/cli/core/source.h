// A core's bytes, read once from front to back, from a file or a pipe and through any compression.
// A source must not move, and belongs to one thread.
#pragma once

#include "base/buffer.h"
#include "base/stream.h"

struct source {
	struct stream raw;
	int fd;
	uint8_t room[64 * KIB];
	struct stream *decompressor;
	struct reader *unpacker;

	struct stream *contents;
	struct bytes rest; // of its latest piece
	uint64_t position;
	struct bytes whole; // if it is a plain file that could be mapped
	int64_t modified;   // if it is a file of any kind; or 0
};

// Borrows the descriptor. Call source_close afterwards, even if this fails.
bool source_open(struct source *source, int fd, struct error *err);
void source_close(struct source *source);

// These give less than was asked for only at the end, or after a failure of `contents`.
// The bytes lie in the source or in `room`, until the next call.
struct bytes source_take(struct source *source, uint8_t *room, size_t size);
void source_append(struct source *source, struct buffer *into, uint64_t size);
// Does nothing if the position has been passed.
void source_skip_to(struct source *source, uint64_t position);
