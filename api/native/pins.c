#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/symbol_item.h"
#include "store/symbol_use.h"

static void set_pin(struct call *call, bool pins)
{
	struct pinning pinning = { call->captures[0], pins, call->access.token.name };
	struct page page = { .limit = MAX_MODULE_FILES };
	struct listed_file *files;
	struct error err;
	if (!symbols_set_pin(call->store, &pinning, &err) ||
	    !symbols_list(call->store, &(struct symbol_filter){ .id = pinning.id }, &page,
			  call->arena, &files, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (const struct listed_file *file = files; file < files + page.count; file++) {
		jw_object(&w, NULL);
		write_symbol_file(&w, file);
		jw_end_object(&w);
	}
	list_end(&w, &(struct page){ .total = page.total });
}

void pin_symbols(struct call *call)
{
	set_pin(call, true);
}

void unpin_symbols(struct call *call)
{
	set_pin(call, false);
}
