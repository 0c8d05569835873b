// The sizes of frames in Go's own table, as rules. No state.
#pragma once

#include "unwind/objects/go_table.h"
#include "unwind/tables/rule_table.h"

void go_rules_compile(struct rule_table *table, const struct go_table *go);
