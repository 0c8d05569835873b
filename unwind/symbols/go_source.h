// The functions, lines and inlined calls in Go's own table. No state.
#pragma once

#include "unwind/objects/code_range.h"
#include "unwind/objects/go_table.h"
#include "unwind/symbols/source_map.h"

// Fills a zeroed map, which borrows the file's bytes, with the functions that start outside the
// sorted and disjoint spans of `known`. Damage marks it as damaged.
void go_source_read(const struct go_table *table, struct code_range code, const span_list *known,
		    struct source_map *map);
