// A request's path and query, taken apart and decoded. Every string lives in the arena, and is
// valid UTF-8.
#pragma once

#include "api/api.h"

#define MAX_CAPTURES 3

struct target {
	const char *path; // still encoded
	const char *segments[16];
	size_t segment_count;
	struct field *parameters;
	size_t parameter_count;
};

bool target_parse(const char *text, struct arena *arena, struct target *target, struct error *err);
// In a pattern, "*" stands for a segment, "*.sym" for one that ends so, and a final slash may be
// left out. Stores those segments, whole, and NULL in the captures left over.
bool target_matches(const struct target *target, const char *pattern,
		    const char *captures[MAX_CAPTURES]);
// The first parameter of that name, or NULL.
const char *target_parameter(const struct target *target, const char *name);

// A stranger's bytes as a string, with U+FFFD for each NUL and for what is not UTF-8.
const char *clean_text(struct arena *arena, struct bytes text);
// At most `limit` bytes of that. Repairs can triple a text, so this cuts afterwards.
const char *clean_prefix(struct arena *arena, struct bytes text, size_t limit);
// Undoes percent-encoding in place, and returns the new size. With `only`, other bytes stay
// encoded.
size_t percent_decode(char *text, size_t size, const char *only);
// Makes a stranger's text fit for a URL or a header. Letters, digits, "-._~" and `kept` stay.
const char *percent_encode(struct arena *arena, struct bytes text, const char *kept);
