// Blocking HTTP requests, on libcurl. The library and all that it needs take longer to load than
// a crash takes to walk, so it is loaded when the first client is made.
//
// A client keeps its connection between requests, and belongs to one thread at a time. It speaks
// HTTP and HTTPS only.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

// One part of a multipart form: text, or else a file.
struct http_form_part {
	const char *name;
	const char *text;
	const char *path;
	const char *filename; // NULL for the path's own
};

// A body of a known size, which may be read more than once.
struct http_source {
	uint64_t size;
	bool (*read)(const void *context, uint64_t offset, void *out, size_t size,
		     struct error *err);
	const void *context;
};

// For AWS Signature Version 4. libcurl 7.88 signs the URL as it is written, so its escapes and the
// order of its query must be canonical already.
struct http_signer {
	const char *scope; // "aws:amz:REGION:SERVICE"
	const char *key_id, *secret;
};

// A GET, unless it has something to POST. Files are streamed, and may be pipes.
struct http_call {
	const char *url;
	const char *method;	// NULL for the usual one
	const char *token;	// a bearer token, or NULL
	const char *headers[5]; // more, each as "Name: value", or NULL
	const struct http_signer *signer;
	const char *ca_bundle; // a file of certificates to trust in place of the system's, or NULL
	const struct bytes *body;
	const char *body_type; // NULL for application/octet-stream
	const char *body_path;
	const struct http_source *source;
	const struct http_form_part *form;
	size_t form_size;
	size_t max_reply_size;

	// For downloads, which follow redirects and may be compressed on the way. The sink takes
	// the body of a 200, and sets `err` if it will have no more; any other body is left unread.
	bool (*sink)(void *context, struct bytes piece, struct error *err);
	bool is_direct; // though it has a sink, it follows no redirect, and keeps any other body
	bool sinks_every_body; // whatever the status
	// Gets each line of each reply's head, before any of its body.
	void (*take_header)(void *context, long status, struct bytes line);
	long stall_seconds, max_seconds; // 0 for half an hour, and for no limit
	// Called at least once a second. Returning false abandons the call.
	bool (*progress)(void *context, uint64_t bytes_sent);
	void *context;
};

// The caller releases `body`, even after a failure.
struct http_answer {
	long status;
	long retry_after; // seconds, or 0 if the server did not say
	struct buffer body;
};

struct http_client *http_client_create(struct error *err);
void http_client_destroy(struct http_client *client);

// Succeeds if there was an answer, whatever its status. Fails with ERR_UNSUPPORTED or
// ERR_NOT_FOUND if nothing can be sent to that server, and with other codes for this call's sake.
bool http_client_call(struct http_client *client, const struct http_call *call,
		      struct http_answer *answer, struct error *err);

// Text as one segment of a URL's path, or one value in its query.
const char *http_client_escape(struct http_client *client, struct arena *arena, const char *text);
