// What the parts of the minidump reader share. Private to this folder.
#pragma once

#include "unwind/snapshot/readers.h"

struct minidump {
	struct snapshot *snapshot;
	struct bytes file;
	bool big_endian;
	bool cut_short; // something lay beyond the end of the file
};

// As much of a range as the file holds. An offset of 0 is the format's way to say "none".
static inline struct cursor minidump_range(struct minidump *dump, uint64_t offset, uint64_t size)
{
	struct bytes held = bytes_clip(dump->file, offset, offset ? size : 0);
	dump->cut_short |= offset && held.size < size;
	return cursor_over(held, dump->big_endian);
}

// Follows a size and an offset.
static inline struct cursor minidump_location(struct minidump *dump, struct cursor *c)
{
	uint32_t size = cursor_u32(c);
	return minidump_range(dump, cursor_u32(c), size);
}

// The bytes that follow a 32-bit length.
static inline struct bytes minidump_counted(struct minidump *dump, uint64_t offset)
{
	struct cursor length = minidump_range(dump, offset, 4);
	struct cursor c = minidump_range(dump, offset ? offset + 4 : 0, cursor_u32(&length));
	return cursor_rest(&c);
}

// UTF-16 text, as at most `limit` bytes of UTF-8 in the arena; NULL if empty.
const char *minidump_string(struct minidump *dump, uint64_t offset, size_t limit);

// The whole entries of a counted list. `what` names them in a warning.
struct cursor minidump_list(struct minidump *dump, struct cursor stream, size_t entry_size,
			    const char *what);

static inline struct cursor minidump_entry(struct cursor *list, size_t entry_size)
{
	return cursor_over(cursor_bytes(list, entry_size), list->big_endian);
}

// The system comes first, as it decides what the other streams' fields mean.
void minidump_system_read(struct minidump *dump, struct cursor c);
void minidump_modules_read(struct minidump *dump, struct cursor stream);
// Crashpad's own stream: the report's id and the annotations.
void crashpad_info_read(struct minidump *dump, struct cursor stream);
