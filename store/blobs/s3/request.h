// One signed request to S3, and its reply. Both belong to the calling thread.
#pragma once

#include "store/blobs/s3/connections.h"
#include "store/blobs/s3/payload.h"

// Tells one multipart upload's object from any other of the same key.
#define S3_MARK_HEADER "x-amz-meta-unspool-upload"

enum s3_pace {
	S3_USUAL,
	S3_BRIEF, // one attempt, of a few seconds
	S3_SLOW,  // the server may think for minutes
};

// A header that is absent, too long or not printable is empty. Release it with s3_reply_deinit.
struct s3_reply {
	long status;
	char etag[160], content_length[24], content_range[72], region[64], mark[40];
	struct bytes document; // what the request's `root` holds
	char code[64];	       // of a refusal
	struct buffer body;

	bool is_transient; // another attempt may do better
	bool was_retried;
	int64_t retry_after, silence; // milliseconds that it asked for, and that it kept us waiting
};

struct s3_request {
	const char *method;
	const char *key, *query; // as s3_url takes them
	const char *permission;	 // the IAM action that it needs
	const char *headers[2];
	const struct s3_payload *payload;
	const char *payload_type;
	enum s3_pace pace;

	const char *root; // the element that a success must consist of, or NULL
	// Takes the body of a success, which else is kept. Its error is returned as it is.
	bool (*sink)(void *context, const struct s3_reply *reply, struct bytes piece,
		     struct error *err);
	void *context;
};

// Fails with ERR_AWAY, unless the fault is this machine's or the sink's. `reply` must be zeroed, or
// left from an earlier attempt.
bool s3_attempt(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
		struct error *err);
void s3_reply_deinit(struct s3_reply *reply);

// The milliseconds of silence after which an attempt is given up.
int64_t s3_patience(enum s3_pace pace);

static inline bool s3_refused_with(const struct s3_reply *reply, const char *code)
{
	return strcmp(reply->code, code) == 0;
}

// Sets ERR_AWAY and returns false, with a message that says which request it was.
bool s3_fail(const struct bucket *bucket, const struct s3_request *request, struct error *err,
	     const char *format, ...) PRINTF_LIKE(4, 5);
