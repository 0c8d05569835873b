#include "api/native/list.h"
#include "api/native/native.h"
#include "store/search/field_list.h"

void list_fields(struct call *call)
{
	struct field_list list = { .arena = call->arena };
	struct error err;
	if (!list_read_page(call, &list.page))
		return;
	if (!catalog_read(call->store->catalog, field_list_read, &list, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < list.page.count; i++) {
		jw_object(&w, NULL);
		jw_string(&w, "name", list.fields[i].name);
		jw_string(&w, "about", list.fields[i].about);
		jw_end_object(&w);
	}
	list_end(&w, &list.page);
}
