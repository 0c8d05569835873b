// A request's body that is small enough to be held whole, and is most often JSON. It belongs to its
// call.
#pragma once

#include "api/route.h"

#include <jansson.h>

struct json_body {
	struct call *call;
	struct buffer text;
	json_t *root;
};

// Points the call's body here. `what` fits "%s may be at most 100 bytes". Parsed, JSON can take 40
// times its size, so keep the limit low.
void json_body_open(struct json_body *body, struct call *call, uint64_t limit, const char *what);
// The object that was sent, which the body owns; or NULL, and the call is refused. The flags are
// jansson's.
json_t *json_body_parse(struct json_body *body, struct call *call, size_t flags);
void json_body_deinit(struct json_body *body);

// For a route whose whole state is its body.
void prepare_json(struct call *call, uint64_t limit, const char *what);
// The same, for a body of a few words.
void prepare_small_json(struct call *call);
