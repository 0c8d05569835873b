// What the parts of a worker share. Private to worker_*.c, and for the worker's one thread.
#pragma once

#include "store/jobs/channel.h"
#include "store/jobs/index_file.h"
#include "store/jobs/worker_answers.h"

struct service {
	struct channel channel;
	struct unspool *processor;
	struct grouping_rules *rules; // NULL unless the operator has some
	struct index_cache indexes;
	struct memo memo;
	struct buffer report, packed_report;

	// For one request.
	struct arena arena;
	struct bytes file; // its first descriptor, mapped
	struct error lookup_err;
};

// Without the server there is nothing left to do, so these exit if they fail.
void service_send(struct service *service, struct letter *letter);
void service_ask(struct service *service, struct letter *question, struct message *answer);

// Each fills in the MESSAGE_DONE that ends its request.
typedef bool request_handler(struct service *service, struct message *request, struct letter *reply,
			     struct error *err);
request_handler serve_unpack, serve_describe, serve_index, serve_process;
request_handler serve_choose, serve_write_sym, serve_symbolicate;
