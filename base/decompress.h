// Streaming gzip and zstd, with a limit on what comes out. Safe from any thread.
#pragma once

#include "base/error.h"

bool is_compressed(struct bytes head);

// Takes the next piece of output. To stop the stream, set `err` and return false.
typedef bool decompress_sink(void *context, struct bytes piece, struct error *err);

// Fails with ERR_LIMIT once the output passes `limit`. On ERR_TRUNCATED or ERR_MALFORMED the sink
// has had everything that could be recovered.
bool decompress(struct bytes input, uint64_t limit, decompress_sink *sink, void *context,
		struct error *err);

// The same, into a mapping that the caller releases with file_unmap, even after a failure.
bool decompress_to_mapping(struct bytes input, uint64_t limit, struct bytes *output,
			   struct error *err);
