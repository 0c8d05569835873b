// Derives rules from the code itself, for every instruction that tables leave out.
#pragma once

#include "unwind/code/code.h"
#include "unwind/tables/rule_table.h"

// The table's rows must be sorted and disjoint, and are left so. Some are replaced where the
// code refutes them: EXIDX's, which are meant for a function's body alone, and those that overlook
// a frame. `limit` is on the bytes traced, many of them more than once.
void code_derive_rules(const struct module_code *code, const call_list *calls, uint64_t limit,
		       struct rule_table *table);
