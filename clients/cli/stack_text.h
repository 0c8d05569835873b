// The text form of one thread's stack. For the main thread only.
#pragma once

#include <jansson.h>
#include <stdint.h>

// Prints the frames of one of a report's threads, and why they end if they end early.
void print_stack(const json_t *thread);

// A member's text, or NULL.
static inline const char *member_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

// A member's number, or 0.
static inline intmax_t member_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

// A member's address, or 0.
uintmax_t member_address(const json_t *object, const char *key);
