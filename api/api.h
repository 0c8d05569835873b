// All that the server knows of routes: it brings a request in steps, and takes away a response.
//
// A request belongs to one thread at a time. A step may block, so only a brisk one is for the
// loop's thread. After each step, `phase` says what is wanted next.
#pragma once

#include "api/response.h"
#include "store/blobs/spool.h"
#include "store/completion.h"
#include "store/store.h"
#include "store/tokens.h"

extern const char api_version[];

struct api {
	struct store *store;
	bool no_auth, open_submit;
	const char *public_url; // with no slash at its end; may be NULL
};

// A header, or a parameter of the query.
struct field {
	const char *name, *value;
};

enum phase {
	PHASE_NEW,	// wants api_begin
	PHASE_READING,	// wants api_feed or api_end; or api_abandon, if the client has gone
	PHASE_WAITING,	// wants api_resume, once `completion` has been notified
	PHASE_ANSWERED, // perhaps before the whole body has come; only `arena` and `response` are
			// left
};

struct request {
	// Set by the server.
	const struct api *api;
	struct arena arena; // holds these strings, and serves routes too
	const char *method, *target;
	struct field *headers;
	size_t header_count;
	uint64_t declared_size; // Content-Length, or 0
	bool is_overdue;	// it has waited long for its turn, and others still do
	struct completion completion;

	// Read by the server.
	enum phase phase;
	struct response response;
	uint64_t body_size; // so far, inflated
	bool has_more;	    // of the body to inflate, even if it is fed nothing
	// What it holds, apart from its response.
	uint64_t memory;
	struct spool_tally spools; // the server sets `is_memory_short`, and names it to the thread

	const struct route *route; // NULL unless one has matched
	struct call *call;	   // see route.h
	struct token bearer;	   // for one brisk step, which could not look it up
};

void api_begin(struct request *request);
// Takes a few milliseconds' worth from the start of the input, however far that inflates.
void api_feed(struct request *request, struct bytes *input);
void api_end(struct request *request);
void api_resume(struct request *request);
void api_abandon(struct request *request);
// After any run of those. What has been checked of its token has to be checked again.
void api_pause(struct request *request);

// These do not block.

// Whether the next step, other than api_abandon, is one for any thread. If so it must follow at
// once. While the request is waiting, ask only once `completion` has been notified.
bool api_step_is_brisk(struct request *request, bool ends_body);
// For /metrics, as its answer begins to go out. The time is microseconds since its first byte.
void api_count_reply(const struct request *request, int64_t time);
// The first header of that name, or NULL.
const char *request_header(const struct request *request, const char *name);
