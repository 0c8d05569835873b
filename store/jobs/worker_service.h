// What the parts of a worker share. Private to worker_*.c, and for the worker's one thread.
#pragma once

#include "store/jobs/channel.h"
#include "store/jobs/index_file.h"

struct service {
	struct channel channel;
	struct unspool *processor;
	struct grouping_rules *rules; // NULL unless the operator has some
	struct index_cache indexes;
	struct buffer report;

	// For one request.
	struct arena arena;
	struct bytes file; // its first descriptor, mapped
	struct error lookup_err;
};

// Without the server there is nothing left to do, so these exit if they fail.
void service_send(struct service *service, struct letter *letter);
void service_ask(struct service *service, struct letter *question, struct message *answer);
// The `find` of a symbol source whose context is the service. It may set `lookup_err`.
size_t service_find_indexes(void *context, const struct symbol_query *query,
			    const struct index *candidates[UNSPOOL_MAX_CANDIDATES]);

// Each fills in the MESSAGE_DONE that ends its request.
typedef bool request_handler(struct service *service, struct message *request, struct letter *reply,
			     struct error *err);
request_handler serve_unpack, serve_describe, serve_index, serve_process;
request_handler serve_choose, serve_write_sym, serve_symbolicate;
