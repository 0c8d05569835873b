// A group's members in JSON, which are the same in the API and in a webhook's messages. No state.
#pragma once

#include "base/json_writer.h"
#include "store/groups.h"

// Which group it is, into an object that the caller has open.
void write_group_identity(struct json_writer *w, const struct group *group);
// That, and how it has been triaged.
void write_group_members(struct json_writer *w, const struct group *group);
