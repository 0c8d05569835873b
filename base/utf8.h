// Decoding UTF-8, in a header so that code which links nothing but libc can use it. No state.
#pragma once

#include "base/bytes.h"

// Returns the length of the valid character that starts `text`, or 0.
static inline size_t utf8_decode(struct bytes text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	if (text.size == 0)
		return 0;
	uint8_t lead = text.data[0];
	*code = lead;
	if (lead < 0x80)
		return 1;
	size_t size = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
	if (size == 0 || size > text.size)
		return 0;
	*code &= 0x7fu >> size;
	for (size_t i = 1; i < size; i++) {
		if ((text.data[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text.data[i] & 0x3f);
	}
	bool surrogate = *code >= 0xd800 && *code < 0xe000;
	return *code >= smallest[size] && *code <= 0x10ffff && !surrogate ? size : 0;
}
