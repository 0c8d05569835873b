#include "store/groups.h"

#include "api/native/list.h"
#include "api/native/native.h"
#include "store/clock.h"

static void write_group(struct json_writer *w, const struct group *group)
{
	jw_object(w, NULL);
	jw_string(w, "product", *group->product ? group->product : NULL);
	jw_string(w, "signature", group->signature);
	jw_uint(w, "count", (uint64_t)(group->kept + group->dropped));
	jw_uint(w, "dropped", (uint64_t)group->dropped);
	jw_time(w, "first_seen", group->first_seen / SECOND);
	jw_time(w, "last_seen", group->last_seen / SECOND);
	jw_end_object(w);
}

void list_groups(struct call *call)
{
	struct page page;
	struct group *groups;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!groups_list(call->store, &page, call->arena, &groups, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page.count; i++)
		write_group(&w, &groups[i]);
	list_end(&w, &page);
}
