// Text without the white space that files and forms leave around it. No state.
#pragma once

#include "base/bytes.h"

static inline bool is_blank_byte(uint8_t byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline struct bytes bytes_trim(struct bytes text)
{
	while (text.size > 0 && is_blank_byte(text.data[0]))
		text = bytes_from(text, 1);
	while (text.size > 0 && is_blank_byte(text.data[text.size - 1]))
		text.size--;
	return text;
}
