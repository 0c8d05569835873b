// Parses a reporter's JSON, as it may really arrive: cut short, or not quite UTF-8. No state.
#pragma once

#include "base/error.h"
#include "base/warnings.h"

#include <jansson.h>

struct json_rules {
	const char *what; // fits "the %s is cut short"
	unsigned max_nesting;
	bool may_round; // an integer from 2^63 up turns all into doubles, and is no failure
};

extern const struct json_rules json_snapshot_rules, sentry_event_rules, firefox_extra_rules;

// The caller owns the result. Returns NULL on failure.
json_t *json_text_parse(struct bytes text, const struct json_rules *rules,
			struct warnings *warnings, struct error *err);

// How many values parsing would make, where an object or an array counts as three. Each takes
// about JSON_VALUE_SIZE bytes, beyond its text. Of a text that nests absurdly, it is a bound.
#define JSON_VALUE_SIZE 100
size_t json_text_count_values(struct bytes text);

// Empty unless it is a string.
static inline struct bytes text_of(const json_t *value)
{
	return (struct bytes){ (const uint8_t *)json_string_value(value),
			       json_string_length(value) };
}

// "" unless the object has a string there.
static inline const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

// A string's own text; or any other value as JSON, in the arena.
struct bytes spelling_of(const json_t *value, struct arena *arena);
