#include "api/native/groups.h"

#include <stdlib.h>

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
