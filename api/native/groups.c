#include "api/native/groups.h"

#include "store/clock.h"

#include <stdlib.h>

void write_group_identity(struct json_writer *w, const struct group *group)
{
	jw_uint(w, "id", (uint64_t)group->number);
	jw_string(w, "product", *group->product ? group->product : NULL);
	jw_string(w, "signature", group->signature);
}

void write_group_members(struct json_writer *w, const struct group *group)
{
	write_group_identity(w, group);
	jw_string(w, "status", group->status);
	jw_string(w, "fixed_in", group->fixed_in);
	jw_string(w, "fixed_after", group->fixed_after);
	if (group->regressed)
		jw_time(w, "regressed_at", group->regressed / SECOND);
	else
		jw_null(w, "regressed_at");
	jw_string(w, "assignee", group->assignee);
	jw_string(w, "link", group->link);
}

void write_group(struct json_writer *w, const char *key, const struct group *group)
{
	if (!group->number) {
		jw_null(w, key);
		return;
	}
	jw_object(w, key);
	write_group_members(w, group);
	jw_end_object(w);
}

bool read_group_id(struct call *call, int64_t *number)
{
	const char *text = call->captures[0];
	size_t digits = strspn(text, "0123456789");
	*number = digits <= 18 && !text[digits] ? strtoll(text, NULL, 10) : 0;
	return *number > 0 ||
	       respond_problem(call->response, 404,
			       "no group has the id '%.100s'; an id is a number", text);
}
