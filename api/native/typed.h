// The members of a JSON body that people have typed or pasted. A function that returns false or
// NULL has refused the call. What is read lives as long as the call.
#pragma once

#include "api/json_body.h"

// The body of a route that prepare_json has prepared, which may have only these members; the list
// ends with NULL. No body at all is an empty object.
json_t *typed_body(struct call *call, const char *const *members);
// The same check, of an object inside it.
bool typed_members(struct call *call, json_t *object, const char *const *members);

// These drop the white space around a text. They yield NULL for a member that is absent, and "" for
// one that is null. Lengths are in characters.
bool typed_text(struct call *call, const json_t *body, const char *key, size_t max_length,
		const char **text);
// With no control character.
bool typed_line(struct call *call, const json_t *body, const char *key, size_t max_length,
		const char **text);
// With the scheme http or https, and a host.
bool typed_url(struct call *call, const json_t *body, const char *key, const char **url);

// JSON does not tell 3 from 3.0. Yields 0 for what is no whole number.
int64_t whole_number(const json_t *value);
// Leaves the number alone if the member is absent. `least` is above 0.
bool typed_number(struct call *call, const json_t *body, const char *key, int64_t least,
		  int64_t most, int64_t *number);
