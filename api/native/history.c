#include "store/history.h"

#include "api/native/groups.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "store/clock.h"

static void write_entry(struct json_writer *w, const struct history_entry *entry)
{
	const struct deed *deed = &entry->deed;
	jw_object(w, NULL);
	jw_uint(w, "id", (uint64_t)entry->number);
	jw_time(w, "time", entry->time / SECOND);
	jw_string(w, "actor", deed->actor);
	jw_string(w, "action", deed->action);
	if (deed->group)
		jw_uint(w, "group", (uint64_t)deed->group);
	else
		jw_null(w, "group");
	jw_string(w, "crash", deed->crash_id);
	jw_string(w, "detail", deed->detail);
	jw_end_object(w);
}

static void list_entries(struct call *call, int64_t group)
{
	struct page page;
	struct history_entry *entries;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!history_list(call->store, group, &page, call->arena, &entries, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page.count; i++)
		write_entry(&w, &entries[i]);
	list_end(&w, &page);
}

void list_history(struct call *call)
{
	list_entries(call, 0);
}

void list_group_history(struct call *call)
{
	int64_t group;
	if (read_group_id(call, &group))
		list_entries(call, group);
}
