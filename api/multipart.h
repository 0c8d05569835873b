// Splits multipart/form-data as it arrives, in pieces of any size, holding back no more than a
// part's head. It gives up on nothing: what it cannot make sense of is still delivered, as content,
// and `damage` says so. A parser belongs to one thread at a time.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

// To stop the parser, set `err` and return false. The bytes last only for the call.
struct multipart_handler {
	// `filename` is NULL for a plain field. Neither name need be UTF-8.
	bool (*begin)(void *context, struct bytes name, const struct bytes *filename,
		      struct error *err);
	// Content of the part begun last; before the first part, the preamble.
	bool (*content)(void *context, struct bytes piece, struct error *err);
	void *context;
};

struct multipart {
	struct multipart_handler handler;
	const char *damage; // static; NULL if there is none

	enum {
		MULTIPART_START,
		MULTIPART_CONTENT,
		MULTIPART_HEAD,
		MULTIPART_DONE
	} state;
	char delimiter[256]; // CR, LF, two dashes and the boundary
	size_t delimiter_size;
	struct buffer held;
};

bool is_multipart(const char *content_type);

// Fails with ERR_INVALID if the content type has no usable boundary.
bool multipart_init(struct multipart *parser, const char *content_type,
		    struct multipart_handler handler, struct error *err);
bool multipart_feed(struct multipart *parser, struct bytes piece, struct error *err);
bool multipart_finish(struct multipart *parser, struct error *err);
void multipart_deinit(struct multipart *parser);
