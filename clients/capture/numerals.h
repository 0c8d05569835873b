// Numbers to and from text, where stdio and the locale are out of bounds. No state.
#pragma once

#include "base/bytes.h"

#define NUMERAL_SIZE 21 // any number in decimal, and a NUL

// Writes at least `width` digits, in base 10 or 16, and a NUL. Returns the NUL's place, as stpcpy.
static inline char *numeral_put(char *text, uint64_t value, unsigned base, size_t width)
{
	size_t size = 1;
	for (uint64_t rest = value; rest >= base; rest /= base)
		size++;
	size = max_u64(size, width);
	for (size_t i = size; i-- > 0; value /= base)
		text[i] = "0123456789abcdef"[value % base];
	text[size] = '\0';
	return text + size;
}

// Digits above 9 are in lower case. Other text gives some number or other.
static inline uint64_t numeral_parse(struct bytes digits, unsigned base)
{
	uint64_t value = 0;
	for (size_t i = 0; i < digits.size; i++) {
		unsigned digit = digits.data[i];
		value = value * base + (digit >= 'a' ? digit - 'a' + 10 : digit - '0');
	}
	return value;
}

// Steps over the digits at the start of the text. Too large a number reads as UINT64_MAX.
static inline uint64_t numeral_take(const char **text, unsigned base)
{
	for (uint64_t value = 0;; ++*text) {
		const char *digits = "0123456789abcdef", *digit = memchr(digits, **text, base);
		if (!digit)
			return value;
		if (__builtin_mul_overflow(value, base, &value))
			value = UINT64_MAX;
		value = add_saturating(value, (uint64_t)(digit - digits));
	}
}
