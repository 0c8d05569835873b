// What the routes that take a query have in common.
#pragma once

#include "api/route.h"
#include "store/search/query.h"

// Parses it into the call's arena, or refuses the call. With no `text`, it reads the parameter `q`.
bool search_read_query(struct call *call, const char *text, struct query *query);
// Runs a transaction that reads by the query, or refuses the call. It may block.
bool search_run(struct call *call, const struct query *query, transaction *read, void *context);
// As respond_error, but it also says where in the query a mistake lies.
bool search_refuse(struct call *call, const struct query *query, const struct error *err);
// Ends the answer's object, with the query's warning if it has one.
void search_end(struct json_writer *w, const struct query *query);
