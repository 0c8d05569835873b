// Printing the server's history. For the main thread only.
#pragma once

#include "clients/cli/remote.h"

// Prints the latest entries, of one group unless `group` is NULL; for people, the oldest of them
// first. A heading, if there is one, comes before them unless there are none.
bool print_history(struct remote *remote, const char *group, size_t limit, const char *heading);
// A group's id from an operand, with or without the # that people put before it. It exits as
// usage_fail does if that is no id.
const char *group_operand(const struct usage *usage, const char *operand);
