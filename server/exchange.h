// One request and its reply. The loop's thread owns it, but lends all except the parser to a thread
// of the pool for one step at a time, so that nothing which blocks runs on the loop.
#pragma once

#include "server/budget.h"
#include "server/parser.h"

struct exchange {
	struct parser parser;
	struct request request;
	int64_t start; // by histogram_clock

	// What the next step is to do.
	struct buffer piece; // of the request's body, or of a file that is being sent
	size_t piece_start;  // what lies before it has been fed to the route
	bool is_last_piece;
	bool is_abandoned;

	struct buffer reply_head; // empty until the reply has begun
	uint64_t file_offset;
	bool is_cut_short; // the file could not be read, so the connection has to close
	bool has_waited;   // for the store
};

struct exchange *exchange_create(const struct api *api, void (*notify)(void *), void *context);
void exchange_destroy(struct exchange *exchange);

// These are for the loop's thread, between steps.

// Whether there is something to do for the body, short of waiting for more of it.
bool exchange_has_body(const struct exchange *exchange);
// What it holds, apart from the parser's buffers; and what its next step may add to that.
struct holdings exchange_holdings(const struct exchange *exchange);
struct wish exchange_wish(const struct exchange *exchange);
// Moves what the parser has gathered to where the next step finds it, if that is spent.
void exchange_take_body(struct exchange *exchange);
// Writes `reply_head`, for the route's answer or else the parser's refusal.
void exchange_begin_reply(struct exchange *exchange, bool keep_alive);

// The steps. The first takes the request a short way on. The second reads the next piece of a
// file that is being sent, and closes the file at its end or if the exchange is abandoned.
void exchange_serve(struct exchange *exchange);
void exchange_read_file(struct exchange *exchange);
// For the loop's thread: takes the first of those if it cannot block, or else returns false.
bool exchange_serve_briskly(struct exchange *exchange);
