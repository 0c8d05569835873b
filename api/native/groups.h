// A group, as every route shows it.
#pragma once

#include "api/route.h"
#include "store/groups.h"

// Which group it is, into an object that the caller has open.
void write_group_identity(struct json_writer *w, const struct group *group);
// That, and how it has been triaged.
void write_group_members(struct json_writer *w, const struct group *group);
// The same as a whole object; or null, if its number is 0.
void write_group(struct json_writer *w, const char *key, const struct group *group);
// Reads a group's id from the route's path, or refuses the call.
bool read_group_id(struct call *call, int64_t *number);
