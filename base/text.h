// Strangers' text: repairing it, converting it, and keeping it harmless. No state.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <endian.h>

#define UTF8_REPLACEMENT "\xef\xbf\xbd"
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

// Without the byte order mark that Windows' editors put first.
static inline struct bytes text_unmarked(struct bytes text)
{
	bool is_marked = bytes_start_with(text, UTF8_BYTE_ORDER_MARK);
	return bytes_from(text, is_marked ? strlen(UTF8_BYTE_ORDER_MARK) : 0);
}

// As PowerShell's > writes. No such file is read, so this only picks the message.
static inline bool text_is_utf16(struct bytes text)
{
	return bytes_start_with(text, "\xff\xfe") || bytes_start_with(text, "\xfe\xff");
}

// The length of the valid UTF-8 character that starts `text`, or 0.
size_t utf8_character_size(struct bytes text);
// The characters in `text`, which is valid UTF-8.
size_t utf8_length(const char *text);
// At most `limit` bytes of `text`, not ending inside a character.
struct bytes utf8_prefix(struct bytes text, size_t limit);

// Appends `text` with U+FFFD in place of each byte that is not valid UTF-8.
void text_append_repaired(struct buffer *out, struct bytes text);
// The same, with control and direction characters spelled as escapes: safe on a terminal or in
// one line of a log.
void text_append_printable(struct buffer *out, struct bytes text);

// Converts up to the first NUL.
const char *text_from_utf16(struct arena *arena, struct bytes utf16, bool big_endian);
// Lower-case hex.
const char *text_hex(struct arena *arena, struct bytes data);
// Parses hex digits of either case, with or without 0x.
bool text_parse_hex(const char *text, uint64_t *value);
// What follows the last slash or backslash.
const char *text_base_name(const char *path);

#define TEXT_HEX_HALF_SIZE 8

// Writes half a word in hex, with no NUL. Each nibble is spread into a byte of its own, and all
// become digits at once.
static inline void text_hex_half(uint8_t out[TEXT_HEX_HALF_SIZE], uint32_t value)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t nibbles = (value | (uint64_t)value << 16) & UINT64_C(0x0000ffff0000ffff);
	nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00ff00ff00ff00ff);
	nibbles = (nibbles | nibbles << 4) & 15 * ones;
	uint64_t letters = (nibbles + 6 * ones) >> 4 & ones;
	uint64_t digits = htobe64(nibbles + '0' * ones + letters * ('a' - '0' - 10));
	memcpy(out, &digits, sizeof digits);
}

// 2026-01-31T12:00:00Z
#define TEXT_TIME_SIZE 32
void text_time(char out[TEXT_TIME_SIZE], int64_t unix_seconds);
