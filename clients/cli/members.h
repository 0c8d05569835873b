// The members of a report or a server's answer, any of which may be absent or of another type.
#pragma once

#include "base/text.h"

#include <jansson.h>

// Or NULL.
static inline const char *member_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

// Or 0.
static inline intmax_t member_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

// Or 0.
static inline uintmax_t member_address(const json_t *object, const char *key)
{
	uint64_t address;
	return text_parse_hex(member_text(object, key) ?: "", &address) ? address : 0;
}
