// A group, as every route shows it.
#pragma once

#include "api/route.h"
#include "store/group_json.h"

// Its members as a whole object; or null, if its number is 0.
void write_group(struct json_writer *w, const char *key, const struct group *group);
// Reads a group's id from the route's path, or refuses the call.
bool read_group_id(struct call *call, int64_t *number);
