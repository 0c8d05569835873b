// Derives rules from the code itself, for every instruction that tables leave out.
#pragma once

#include "unwind/code/code.h"
#include "unwind/tables/rule_table.h"

// The table's rows must be sorted and disjoint, and are left so. Only EXIDX's are ever replaced:
// they are meant for a function's body, and are wrong in its prologue and epilogue.
void code_derive_rules(const struct module_code *code, struct rule_table *table);
