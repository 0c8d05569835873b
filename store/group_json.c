#include "store/group_json.h"

#include "store/clock.h"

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
