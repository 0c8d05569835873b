// The order in which to take symbol files one at a time. Any order gives the same index in the end,
// but with its companions in place a module is indexed once. No state.
#pragma once

#include "packages/unpack.h"

// Whether it is a file that others may link to, with no module of its own.
bool may_be_companion(struct bytes file);
// Otherwise keeps the order.
void put_companions_first(member_list *members, struct bytes bundle);
