// A borrowed, read-only run of bytes, and the small macros that every room uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

// For qsort: negative, zero or positive, without the overflow of a subtraction.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_u32(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

// Stops at UINT64_MAX, so that a hostile size cannot wrap an end below its start.
static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

static inline struct bytes bytes_of_string(const char *text)
{
	return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

// As much of the range as exists, which is what a truncated file calls for.
static inline struct bytes bytes_clip(struct bytes b, uint64_t offset, uint64_t size)
{
	if (offset >= b.size)
		return (struct bytes){ 0 };
	return (struct bytes){ b.data + offset, min_u64(size, b.size - offset) };
}

static inline struct bytes bytes_from(struct bytes b, uint64_t offset)
{
	return bytes_clip(b, offset, UINT64_MAX);
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_start_with(struct bytes b, const char *prefix)
{
	return bytes_equal(bytes_clip(b, 0, strlen(prefix)), bytes_of_string(prefix));
}

static inline struct bytes bytes_without_suffix(struct bytes b, const char *suffix)
{
	size_t kept = b.size - min_u64(strlen(suffix), b.size);
	if (bytes_equal(bytes_from(b, kept), bytes_of_string(suffix)))
		b.size = kept;
	return b;
}

// Takes the text before the next `separator`, or all that is left, and steps over the separator.
static inline struct bytes bytes_take_until(struct bytes *text, char separator)
{
	const uint8_t *end = text->size ? memchr(text->data, separator, text->size) : NULL;
	struct bytes field = bytes_clip(*text, 0, end ? (size_t)(end - text->data) : text->size);
	*text = bytes_from(*text, field.size + 1);
	return field;
}

// Drops whatever follows the last NUL, so that any offset into the result starts a whole string.
static inline struct bytes string_table(struct bytes b)
{
	while (b.size > 0 && b.data[b.size - 1] != 0)
		b.size--;
	return b;
}

// The text at an offset in a string_table, or NULL.
static inline const char *string_table_at(struct bytes table, uint64_t offset)
{
	return offset < table.size ? (const char *)table.data + offset : NULL;
}
