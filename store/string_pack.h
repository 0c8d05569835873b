// A list of strings as one run of bytes, each ended by a NUL: the form in which annotations and
// warnings go to the catalog and to workers. Read one back with pack_each.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"

static inline void pack_string(struct buffer *pack, const char *text)
{
	buffer_append(pack, text, strlen(text) + 1);
}

static inline struct bytes pack_copy(struct bytes pack, struct arena *arena)
{
	const uint8_t *copy = arena_copy(arena, pack.data, pack.size);
	return (struct bytes){ copy, copy ? pack.size : 0 };
}

// Moves a pack, and any failure to build it, to the arena.
static inline struct bytes pack_keep(struct buffer *pack, struct arena *arena)
{
	struct bytes kept = pack_copy(buffer_bytes(pack), arena);
	arena->failed |= pack->failed;
	buffer_deinit(pack);
	return kept;
}

static inline const char *pack_next(struct bytes *rest)
{
	struct cursor c = cursor_over(*rest, false);
	const char *text = cursor_string(&c);
	*rest = cursor_rest(&c);
	return c.failed ? NULL : text;
}

#define pack_each(text, pack)                                                   \
	for (struct bytes rest_ = (pack), *once_ = &rest_; once_; once_ = NULL) \
		for (const char *(text); ((text) = pack_next(&rest_));)
