// An error that someone can act on: programs match the code, people read the message. The caller
// owns the struct, so reporting a failure never allocates.
#pragma once

#include "base/bytes.h"

enum error_code {
	ERR_NONE,
	ERR_INVALID,	 // a request or argument that makes no sense
	ERR_WRONG_KIND,	 // a file of another kind than was asked for
	ERR_UNSUPPORTED, // the right kind, in a form or for a CPU that is not read
	ERR_MALFORMED,
	ERR_TRUNCATED,
	ERR_LIMIT,
	ERR_NOT_FOUND,
	ERR_NO_MEMORY,
	ERR_IO,
	ERR_CONFLICT, // with something that exists
	ERR_FULL,     // there is no room now, but may be later
	ERR_AWAY,     // a server that this one depends on cannot be reached now
};

struct error {
	enum error_code code;
	char message[512];
};

// These return false, so that a function can fail in one statement.
bool error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
// Appends the text of errno.
bool error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_no_memory(struct error *err);
