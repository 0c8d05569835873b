// Bytes that are in memory if they are few, and else in an open file. A content owns either, and
// belongs to one thread at a time. A zeroed one is empty.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct content {
	struct buffer memory;
	bool in_file;
	int fd;
	uint64_t file_size;
};

static inline uint64_t content_size(const struct content *content)
{
	return content->in_file ? content->file_size : content->memory.size;
}

// Opens a file for reading, into an empty content.
bool content_open(struct content *content, const char *path, struct error *err);
void content_deinit(struct content *content);

// The form in which small contents lie in the catalog. Both append to `out`.
bool content_pack(struct bytes plain, struct buffer *out, struct error *err);
bool content_unpack(struct bytes packed, struct buffer *out, struct error *err);
// Gives up, and returns false, once it would take more than `room`.
bool content_pack_within(struct bytes plain, size_t room, struct buffer *out);
// What it claims to hold, or more than any limit if it is not packed.
uint64_t content_unpacked_size(struct bytes packed);
// Frees the memory that packing keeps from one call to the next, on any thread.
void content_release_packers(void);
