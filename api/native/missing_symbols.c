#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/searching.h"
#include "store/search/wanted.h"

// A token for uploads must not learn, by asking, whether some user has crashed.
static bool may_ask(struct call *call, struct query *query)
{
	for (size_t i = 0; !(call->access.granted & MAY_READ) && i < query->count; i++) {
		const struct search_field *field = query->clauses[i].field;
		if (field->kind != FIELD_PRODUCT && field->kind != FIELD_VERSION &&
		    !field_is_time(field))
			return respond_problem(call->response, 403,
					       "this token may search by product, version and time "
					       "alone; more needs the role read");
	}
	return true;
}

void list_missing_symbols(struct call *call)
{
	struct query query;
	struct wanted_list list = { .query = &query };
	if (!list_read_paging(call, &list.page) || !search_read_query(call, NULL, &query) ||
	    !may_ask(call, &query) || !search_run(call, &query, wanted_list_read, &list))
		return;
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < list.page.count; i++) {
		const struct lacking_module *module = &list.modules[i];
		jw_object(&w, NULL);
		jw_string(&w, "name", module->name);
		jw_string(&w, "debug_id", module->debug_id);
		jw_string(&w, "code_id", module->code_id);
		jw_uint(&w, "crashes", (uint64_t)module->crashes);
		jw_uint(&w, "crashing_threads", (uint64_t)module->crashing_threads);
		jw_end_object(&w);
	}
	list_end_items(&w, &list.page);
	search_end(&w, &query);
}
