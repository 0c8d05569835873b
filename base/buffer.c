#include "base/buffer.h"

#include "base/pages.h"
#include "base/shortage.h"

#include <stdio.h>
#include <stdlib.h>

void buffer_deinit(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ 0 };
}

bool buffer_grow(struct buffer *b, size_t more)
{
	uint64_t needed = add_saturating(b->size, more);
	size_t capacity = max_u64(needed + 64, 2 * (uint64_t)b->capacity);
	uint8_t *data = !b->failed && needed < SIZE_MAX / 4
				? shortage_watch(realloc(b->data, capacity))
				: NULL;
	if (!data) {
		b->failed = true;
		return false;
	}
	b->data = data;
	b->capacity = capacity;
	return true;
}

void buffer_expect(struct buffer *b, size_t more)
{
	if (b->failed || more < b->capacity - b->size)
		return;
	// The margin is for the estimate's error, and is left untouched.
	size_t capacity = add_saturating(b->size, add_saturating(more, more / 2));
	uint8_t *data = realloc(b->data, capacity);
	if (!data)
		return;
	pages_prepare(data + b->size, more);
	b->data = data;
	b->capacity = capacity;
}

void buffer_vprintf(struct buffer *b, const char *format, va_list args)
{
	// Usually it fits, and is formatted just once.
	va_list again;
	va_copy(again, args);
	char *room = (char *)buffer_reserve(b, 1);
	int length = room ? vsnprintf(room, b->capacity - b->size, format, args) : -1;
	if (length > 0 && (size_t)length >= b->capacity - b->size) {
		room = (char *)buffer_reserve(b, (size_t)length + 1);
		length = room ? vsnprintf(room, (size_t)length + 1, format, again) : -1;
	}
	va_end(again);
	b->size += length > 0 ? (size_t)length : 0;
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buffer_vprintf(b, format, args);
	va_end(args);
}

void buffer_uint(struct buffer *b, uint64_t value, size_t width, bool big_endian)
{
	for (size_t i = 0; i < width; i++)
		buffer_byte(b, (uint8_t)(value >> 8 * (big_endian ? width - 1 - i : i)));
}

void buffer_uleb(struct buffer *b, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_byte(b, (uint8_t)(value | 0x80));
	buffer_byte(b, (uint8_t)value);
}

void buffer_sleb(struct buffer *b, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		buffer_byte(b, (uint8_t)(value | 0x80));
	buffer_byte(b, value & 0x7f);
}

void buffer_align(struct buffer *b, size_t alignment)
{
	for (size_t missing = -b->size % alignment; missing > 0; missing--)
		buffer_byte(b, 0);
}

const char *buffer_string(struct buffer *b)
{
	uint8_t *end = buffer_reserve(b, 1);
	if (!end)
		return "";
	*end = '\0';
	return (const char *)b->data;
}
