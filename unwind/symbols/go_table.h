// .gopclntab, the table that Go's runtime prints tracebacks from, as Go has written it since 1.18.
// It outlasts stripping. A table borrows the file's bytes. No state.
#pragma once

#include "unwind/objects/code_range.h"
#include "unwind/symbols/source_map.h"

struct go_table {
	bool big_endian;
	bool is_old;	  // from Go 1.18 or 1.19
	unsigned quantum; // steps through the code count in this many bytes
	uint64_t text;	  // where functions' offsets count from
	uint64_t function_count, size;
	struct bytes names, unit_files, paths, steps, functions, function_data;
};

bool has_go_code(const struct object *object);

// Any want of memory shows in `scratch`, which the table does not borrow.
bool go_table_find(struct go_table *table, const struct object *object, struct arena *scratch);

// Fills a zeroed map, which borrows the file's bytes, with the functions that start outside the
// sorted and disjoint spans of `known`. Damage marks it as damaged.
void go_table_read(const struct go_table *table, struct code_range code, const span_list *known,
		   struct source_map *map);
