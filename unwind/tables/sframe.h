// SFrame, versions 1 to 3, in either byte order.
#pragma once

#include "unwind/tables/rule_table.h"

// Adds every row to the table. A damaged function is passed over with a warning.
void sframe_compile(struct rule_table *table, const struct table_bytes *section);
