// The index of ARM's exception handling ABI: .ARM.exidx, and the entries of .ARM.extab that it
// points to. It describes a function's body, and is wrong inside a prologue or an epilogue.
#pragma once

#include "unwind/tables/rule_table.h"

// Adds a row for each entry that can unwind. The index must name its object. A damaged entry is
// passed over with a warning.
void exidx_compile(struct rule_table *table, const struct table_bytes *index);
