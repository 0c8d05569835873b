// A dump being written, front to back, through a buffer. Failure is remembered in `error` and
// later writes are dropped: write everything, then test once. It belongs to one thread, and
// borrows its descriptor.
#pragma once

#include "clients/capture/cpu.h"
#include "clients/capture/format.h"

struct output {
	int fd;
	bool swaps;	  // the dump's byte order is not the host's
	int error;	  // an errno, or 0
	uint64_t flushed; // bytes in the file
	size_t waiting;	  // bytes in the buffer
	uint8_t buffer[64 * KIB];
};

// Aligns the end of the dump for the next record, and returns its offset.
uint32_t output_begin(struct output *out);
void output_append(struct output *out, const void *data, size_t size);
// All that was appended since `start`.
struct md_location output_since(const struct output *out, uint32_t start);

// These append one whole record.
struct md_location output_bytes(struct output *out, struct bytes bytes);
struct md_location output_record(struct output *out, const void *record, struct md_shape shape);
struct md_location output_list(struct output *out, const void *items, size_t count,
			       struct md_shape shape);
uint32_t output_utf8(struct output *out, struct bytes text);
// Converts from UTF-8, with U+FFFD for each invalid byte.
uint32_t output_utf16(struct output *out, struct bytes text);

// Leaves room for records that are not known yet, and later fills them in. Filling flushes.
struct md_location output_reserve(struct output *out, size_t size);
void output_fill(struct output *out, uint32_t offset, const void *items, size_t count,
		 struct md_shape shape);
struct md_location output_reserve_list(struct output *out, size_t count, struct md_shape shape);
struct md_location output_fill_list(struct output *out, struct md_location room, const void *items,
				    size_t count, struct md_shape shape);
