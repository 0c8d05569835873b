#include "api/native/list.h"

#include "store/string_pack.h"

#include <inttypes.h>
#include <stdio.h>

#define DEFAULT_LIMIT 50
#define MAX_LIMIT 1000

bool list_read_positive(const struct call *call, const char *name, int64_t *value)
{
	const char *text = target_parameter(&call->target, name) ?: "";
	size_t size = strlen(text);
	if (size == 0)
		return true;
	*value = strtoimax(text, NULL, 10);
	return strspn(text, "0123456789") == size && size <= 18 && *value > 0;
}

bool list_read_paging(struct call *call, struct page *page)
{
	*page = (struct page){ 0 };
	int64_t limit = DEFAULT_LIMIT;
	if (!list_read_positive(call, "limit", &limit) || limit > MAX_LIMIT)
		return respond_problem(call->response, 400, "limit must be a number from 1 to %d",
				       MAX_LIMIT);
	page->limit = (size_t)limit;
	return list_read_positive(call, "cursor", &page->cursor) ||
	       respond_problem(call->response, 400, "cursor must be the `next` of an earlier page");
}

bool list_read_page(struct call *call, struct page *page)
{
	if (*(target_parameter(&call->target, "q") ?: ""))
		return respond_problem(call->response, 400,
				       "this list cannot be searched; leave out q");
	return list_read_paging(call, page);
}

struct json_writer list_begin(struct call *call, int status)
{
	struct json_writer w = respond_json(call->response, status);
	jw_object(&w, NULL);
	jw_array(&w, "items");
	return w;
}

void list_end_items(struct json_writer *w, const struct page *page)
{
	char cursor[24];
	snprintf(cursor, sizeof cursor, "%" PRId64, page->next);
	jw_end_array(w);
	jw_uint(w, "total", (uint64_t)page->total);
	if (page->total_is_lower_bound)
		jw_bool(w, "total_is_lower_bound", true);
	jw_string(w, "next", page->next ? cursor : NULL);
}

void list_end(struct json_writer *w, const struct page *page)
{
	list_end_items(w, page);
	jw_end_object(w);
}

void write_strings(struct json_writer *w, const char *key, struct bytes pack)
{
	jw_array(w, key);
	pack_each(text, pack)
		jw_string(w, NULL, text);
	jw_end_array(w);
}
