#include "api/native/searching.h"

bool search_refuse(struct call *call, const struct query *query, const struct error *err)
{
	respond_error(call->response, err);
	if (err->code != ERR_INVALID || query->mistake_length == 0)
		return false;
	struct json_writer w = response_reopen(call->response);
	jw_uint(&w, "position", query->mistake_start);
	jw_uint(&w, "length", query->mistake_length);
	jw_end_object(&w);
	return false;
}

bool search_read_query(struct call *call, const char *text, struct query *query)
{
	struct error err;
	return query_parse(text ?: target_parameter(&call->target, "q") ?: "", call->arena, query,
			   &err) ||
	       search_refuse(call, query, &err);
}

bool search_run(struct call *call, const struct query *query, transaction *read, void *context)
{
	struct error err;
	return catalog_read(call->store->catalog, read, context, &err) ||
	       search_refuse(call, query, &err);
}

void search_end(struct json_writer *w, const struct query *query)
{
	if (query->warning)
		jw_string(w, "warning", query->warning);
	jw_end_object(w);
}
