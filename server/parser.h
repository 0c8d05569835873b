// Reads one HTTP/1.x request from bytes as they come. It is stricter than llhttp: whatever a proxy
// in front might frame differently is refused. It never blocks, and belongs to the loop's thread.
#pragma once

#include "api/api.h"

#include <llhttp.h>

#define MAX_HEAD_SIZE (64 * KIB)

struct parser {
	// Once `has_head` is set the parser touches the request no more, so it may be lent out.
	struct request *request;
	bool has_head, is_complete;
	bool is_head_method, is_old_version, keep_alive, expects_continue;
	struct buffer body;	 // what has come and has not been taken, without chunk framing
	struct response refusal; // its status is 0 unless the request cannot be read

	llhttp_t http;
	struct buffer head; // the target, then names and values, each ended by a NUL
	size_t header_count;
	const char *framing_start; // in the input, since the last of the body
	size_t framing_size;
	char last_framing_byte;
	bool has_request_line;
	unsigned spaces; // in it
};

void parser_init(struct parser *parser, struct request *request);
void parser_deinit(struct parser *parser);

static inline uint64_t parser_memory(const struct parser *parser)
{
	return parser->head.capacity + parser->body.capacity;
}

// Returns how many bytes belong to this request. Not to be called once it is complete or refused.
size_t parser_feed(struct parser *parser, struct bytes input);
