// A client's connection, which serves one exchange at a time. It belongs to the loop's thread, and
// frees itself once its socket is closed and nothing else has its exchange.
#pragma once

#include "server/exchange.h"
#include "server/server.h"

struct connection {
	struct claim claim; // first, so that a claim is its connection
	struct server *server;
	SLIST_ENTRY(connection) woken_link;
	uv_tcp_t socket;

	struct exchange *exchange;     // NULL between requests
	struct holdings exchange_held; // as of when it was last ours to look at
	struct buffer backlog;	       // pipelined input that waits for its turn
	size_t backlog_start;

	// At most one thing is under way at a time.
	enum {
		IDLE,
		STEPPING,
		WRITING
	} activity;
	void (*step)(struct exchange *exchange);
	uv_work_t work;
	uv_write_t write;
	size_t unsent; // when it was last looked at
	size_t reply_memory;
	uv_shutdown_t shutdown;
	uint64_t input_since;		// when `has_input` was last set
	uint64_t linger_end, quiet_end; // 0 until the last reply has been sent

	bool is_reading;
	bool has_input;	 // which there was no memory to read
	bool is_woken;	 // the store has notified the request's completion
	bool is_last;	 // no request after this one is read
	bool has_ended;	 // the client will send no more
	bool is_shed;	 // so it does not linger
	bool is_dropped; // the socket is closed, or closing
	bool is_closed;
};

// Fails only for want of memory, and leaves the client waiting.
bool connection_accept(struct server *server);

// None of these frees it: the socket closes on a later turn of the loop.
void connection_drop(struct connection *c);
// Drops it, or if its request is still arriving, refuses that. It must not be in a step.
void connection_cut_off(struct connection *c, int status, const char *why, const char *limit);
// Brings its pace up to date with what the client has read.
void connection_credit_output(struct connection *c);

// Goes on with the connections whose requests the store has finished with.
void connections_wake(struct server *server);
// Goes on with those in line for which there is room now.
void connections_call_waiting(struct server *server);
