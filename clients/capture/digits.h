// Numbers to and from text, as neither printf nor strtoul is safe in a signal handler. No state.
#pragma once

#include "base/bytes.h"

#define MAX_DIGITS 20

// Digits above 9 are in lower case. Other text gives some number or other.
static inline uint64_t digits_parse(struct bytes digits, unsigned base)
{
	uint64_t value = 0;
	for (size_t i = 0; i < digits.size; i++) {
		unsigned digit = digits.data[i];
		value = value * base + (digit >= 'a' ? digit - 'a' + 10 : digit - '0');
	}
	return value;
}

// In decimal, and unterminated. Returns the new end.
static inline char *digits_append(char *end, uint64_t value)
{
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		end++;
	char *digit = end;
	do
		*digit-- = (char)('0' + value % 10);
	while (value /= 10);
	return end + 1;
}
