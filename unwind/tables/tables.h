// Finds the unwind tables in a module's files, and compiles them together.
#pragma once

#include "unwind/tables/rule_table.h"

#define ALL_SOURCES ((1u << SOURCE_COUNT) - 1)

// Reads headers only, unless the file has lost its sections or their names, or is Go's.
bool has_unwind_tables(const struct object *object);

// Adds rows that yield to those already in the table, so that once it is settled the best source
// has each address. `sources` has a bit for each kind to use. Every file adds what it has; among
// tables of one kind, the earlier file's wins. Returns false only for want of memory.
bool tables_compile(struct rule_table *table, const struct object *objects, size_t object_count,
		    unsigned sources);
