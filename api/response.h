// What a route answers, before any framing. It belongs to its request.
#pragma once

#include "base/json_writer.h"
#include "store/blobs/content.h"

struct response {
	int status; // 0 until there is an answer
	const char *content_type;
	struct buffer headers; // whole lines
	struct content body;
	uint64_t file_start;	// where the body begins, if it is in a file
	bool may_tell_trouble;	// the server's own, which can name its paths
	bool wants_bare_detail; // in place of a problem, which its client cannot read
};

// Blocks only if the body is a file.
void response_deinit(struct response *response);

// The value must be the program's own text, never a stranger's.
void response_header(struct response *response, const char *name, const char *format, ...)
	PRINTF_LIKE(3, 4);

// Each of these replaces any body written so far. The last two return false, so that a function can
// refuse in one statement.
struct json_writer respond_json(struct response *response, int status);
// Answers 200, and takes the file. It is a stranger's, so a browser is told not to show it.
void respond_file(struct response *response, const char *content_type, struct content *file);
// An RFC 9457 problem. The detail names the cause, and what to do. A 503 gets Retry-After.
bool respond_problem(struct response *response, int status, const char *format, ...)
	PRINTF_LIKE(3, 4);
// The one place where error codes become statuses.
bool respond_error(struct response *response, const struct error *err);

// For more members, after one of those has written an object. The caller ends it again.
struct json_writer response_reopen(struct response *response);

// "Not Found"
const char *status_title(int status);
