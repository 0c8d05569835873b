// The one way to read bytes from outside. A cursor remembers failure: a read past the end yields
// zero and sets `failed`, so read a whole record, then test once. Nested records get a narrower
// cursor of their own. A cursor borrows its bytes and belongs to one thread.
#pragma once

#include "base/bytes.h"

#define HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct cursor {
	const uint8_t *data;
	size_t size, pos; // pos <= size, always
	bool big_endian;
	bool failed;
};

static inline struct cursor cursor_over(struct bytes b, bool big_endian)
{
	return (struct cursor){ .data = b.data, .size = b.size, .big_endian = big_endian };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->size - c->pos;
}

static inline bool cursor_more(const struct cursor *c)
{
	return c->pos < c->size;
}

// A failed cursor is also empty, so every later read fails and every loop over it ends.
static inline void cursor_fail(struct cursor *c)
{
	c->failed = true;
	c->size = c->pos;
}

static inline bool cursor_has(struct cursor *c, uint64_t size)
{
	if (__builtin_expect(size <= cursor_left(c), 1))
		return true;
	cursor_fail(c);
	return false;
}

static inline void cursor_skip(struct cursor *c, uint64_t size)
{
	if (cursor_has(c, size))
		c->pos += size;
}

static inline void cursor_seek(struct cursor *c, uint64_t pos)
{
	if (pos > c->size || c->failed)
		cursor_fail(c);
	else
		c->pos = pos;
}

static inline struct cursor cursor_at(struct bytes b, uint64_t pos, bool big_endian)
{
	struct cursor c = cursor_over(b, big_endian);
	cursor_seek(&c, pos);
	return c;
}

static inline struct bytes cursor_bytes(struct cursor *c, uint64_t size)
{
	if (size == 0 || !cursor_has(c, size))
		return (struct bytes){ 0 };
	c->pos += size;
	return (struct bytes){ c->data + c->pos - size, size };
}

static inline struct bytes cursor_rest(struct cursor *c)
{
	return cursor_bytes(c, cursor_left(c));
}

// Splits off the next `size` bytes. Positions in the part still count from the parent's start.
static inline struct cursor cursor_part(struct cursor *c, uint64_t size)
{
	size_t start = c->pos;
	cursor_skip(c, size);
	struct cursor part = *c;
	part.size = c->pos;
	part.pos = start;
	return part;
}

// Reads an unsigned integer of 1 to 8 bytes. With a constant width this is a single load.
static inline uint64_t cursor_uint(struct cursor *c, size_t width)
{
	uint64_t value = 0;
	if (width - 1 >= sizeof value || width > cursor_left(c)) {
		cursor_fail(c);
		return 0;
	}
	memcpy(&value, c->data + c->pos, width);
	c->pos += width;
	if (c->big_endian != HOST_BIG_ENDIAN)
		value = __builtin_bswap64(value);
	return c->big_endian ? value >> (64 - 8 * width) : value;
}

static inline int64_t cursor_int(struct cursor *c, size_t width)
{
	uint64_t value = cursor_uint(c, width);
	size_t spare = (64 - 8 * width) & 63;
	return (int64_t)(value << spare) >> spare;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	return cursor_has(c, 1) ? c->data[c->pos++] : 0;
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	return (uint16_t)cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	return (uint32_t)cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	return cursor_uint(c, 8);
}

// Assemblers pad LEB128 numbers, so a few spare bytes are allowed, but not endless ones.
static inline uint64_t cursor_leb(struct cursor *c, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 128; shift += 7) {
		uint8_t byte = cursor_u8(c);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(c);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
	if (cursor_more(c) && c->data[c->pos] < 0x80)
		return c->data[c->pos++];
	return cursor_leb(c, false);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
	return (int64_t)cursor_leb(c, true);
}

// Reads NUL-terminated text, which stays in the cursor's bytes. Yields "" on failure.
static inline const char *cursor_string(struct cursor *c)
{
	const uint8_t *end = cursor_more(c) ? memchr(c->data + c->pos, 0, cursor_left(c)) : NULL;
	if (!end) {
		cursor_fail(c);
		return "";
	}
	const char *text = (const char *)c->data + c->pos;
	c->pos = (size_t)(end - c->data) + 1;
	return text;
}
