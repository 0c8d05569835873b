// Comparing text as a search does: A to Z without regard to case, and with wildcards. No state.
#pragma once

#include "base/buffer.h"

// In a pattern it stands for any text. It is in no valid UTF-8, so a star can stand for itself.
#define WILDCARD 0xff

static inline uint8_t fold_byte(uint8_t byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

void append_folded(struct buffer *out, struct bytes text);

// What comes before its first wildcard: all of it, if it has none.
static inline struct bytes pattern_prefix(struct bytes pattern)
{
	return bytes_take_until(&pattern, (char)WILDCARD);
}

static inline bool pattern_is_exact(struct bytes pattern)
{
	return pattern_prefix(pattern).size == pattern.size;
}

// Both are folded already. The time is linear in the text.
bool pattern_matches(struct bytes pattern, struct bytes text);
// The same for any run of the text's parts, such as "b::c" of "a::b::c": one that starts after any
// of `separators`, and ends at the end.
bool pattern_matches_tail(struct bytes pattern, struct bytes text, const char *separators);
// Whether the text holds the phrase, neither starting nor ending in the middle of a word or number.
bool has_phrase(struct bytes phrase, struct bytes text);

// What is left once the brackets, quotes and stops of a sentence around it are gone.
struct bytes without_punctuation(struct bytes text);
