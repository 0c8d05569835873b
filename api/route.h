// What a route is, and what it is given. See api.h for threads.
#pragma once

#include "api/api.h"
#include "api/auth.h"
#include "api/body.h"
#include "api/target.h"

// One request to one route.
struct call {
	struct request *request;
	struct response *response;
	struct store *store;
	struct arena *arena;

	const struct route *route;
	struct target target;
	const char *captures[MAX_CAPTURES]; // what the pattern's stars matched
	struct access access;
	struct body body;

	// For routes that take more than one step.
	void *state;
	void (*release)(void *state); // once it is answered or abandoned
	void (*resume)(struct call *call);
	bool ends_briskly; // if no spool is on disk, neither of those blocks
	// The server bounds the memory of all calls together. It sees the arena, spools, a
	// json_body and the response. A route adds here whatever else of any size it keeps between
	// steps.
	uint64_t other_memory;
};

// A step that sets the response's status ends the call.
struct route {
	const char *method;  // GET serves HEAD too
	const char *pattern; // see target_matches
	enum permission needs;
	// Runs before the body, and says where it goes. Without this, the route takes no body.
	void (*prepare)(struct call *call);
	// Runs after the body.
	void (*handle)(struct call *call);
};

#define MAX_ROUTES 128

// Ends with a zeroed entry.
extern const struct route routes[];

// Zeroed state for the call; or NULL, and the call is refused.
void *call_make_state(struct call *call, size_t size, void (*release)(void *state));

// For `prepare`, in a route that stores nothing: in a flood, these make way for what may never be
// sent again. Returns false if the call is refused.
bool call_is_in_time(struct call *call);

// For a step whose last act is to start an operation of the store, which is given this completion.
// If it fails the call is refused, and otherwise `resume` runs.
struct completion *call_await(struct call *call, void (*resume)(struct call *call));
