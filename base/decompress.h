// Streaming gzip and zstd, with a limit on what comes out. Safe from any thread.
#pragma once

#include "base/stream.h"

bool is_compressed(struct bytes head);

// What an unread stream decompresses to; NULL if there is no memory. The input is borrowed.
struct stream *decompressor_open(struct stream *input);
void decompressor_close(struct stream *output);

// Takes the next piece of output. To stop the stream, set `err` and return false.
typedef bool decompress_sink(void *context, struct bytes piece, struct error *err);

// Fails with ERR_LIMIT once the output passes `limit`. On ERR_TRUNCATED or ERR_MALFORMED the sink
// has had everything that could be recovered.
bool decompress(struct bytes input, uint64_t limit, decompress_sink *sink, void *context,
		struct error *err);

// Just the start of the output, as much as fits and is sound.
struct bytes decompress_head(struct bytes input, uint8_t *room, size_t size);

// Decompresses into a mapping that the caller releases with file_unmap, even after a failure. It is
// backed by the empty file `scratch_fd`, or by memory if that is 0.
bool decompress_to_mapping(struct bytes input, uint64_t limit, int scratch_fd, struct bytes *output,
			   struct error *err);
