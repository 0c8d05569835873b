// Growing bytes on the heap, for one thread. A zeroed buffer is empty and ready. A failed
// allocation drops the write and is remembered in `failed`: write everything, then test once.
#pragma once

#include "base/bytes.h"

#include <stdarg.h>

struct buffer {
	uint8_t *data;
	size_t size, capacity;
	bool failed;
};

void buffer_deinit(struct buffer *b);
bool buffer_grow(struct buffer *b, size_t more);

// Advice that about so much more is coming, so that the buffer grows once and gets its pages at
// once.
void buffer_expect(struct buffer *b, size_t more);

// Room for `more` bytes at the end, or NULL. Add to `size` what was used.
static inline uint8_t *buffer_reserve(struct buffer *b, size_t more)
{
	if (more >= b->capacity - b->size && !buffer_grow(b, more))
		return NULL;
	return b->data + b->size;
}

static inline void buffer_append(struct buffer *b, const void *data, size_t size)
{
	uint8_t *room = size ? buffer_reserve(b, size) : NULL;
	if (room) {
		memcpy(room, data, size);
		b->size += size;
	}
}

static inline void buffer_byte(struct buffer *b, uint8_t byte)
{
	buffer_append(b, &byte, 1);
}

static inline void buffer_text(struct buffer *b, const char *text)
{
	buffer_append(b, text, strlen(text));
}

static inline struct bytes buffer_bytes(const struct buffer *b)
{
	return (struct bytes){ b->data, b->size };
}

void buffer_printf(struct buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *b, const char *format, va_list args) PRINTF_LIKE(2, 0);
// Appends the low `width` bytes of the value, from 1 to 8.
void buffer_uint(struct buffer *b, uint64_t value, size_t width, bool big_endian);
void buffer_uleb(struct buffer *b, uint64_t value);
void buffer_sleb(struct buffer *b, int64_t value);
// Appends zeros up to a multiple of `alignment`.
void buffer_align(struct buffer *b, size_t alignment);

// The contents with a NUL after them, valid until the next write; "" if that fails.
const char *buffer_string(struct buffer *b);
