// A unit's line program, run into rows. A table belongs to one thread, and borrows from the DWARF.
#pragma once

#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/source_map.h"

struct line_file {
	const char *name; // NULL for a number that is not in use
	uint64_t directory;
	uint32_t number; // in the source map, once something has referred to it
};

struct line_sequence {
	size_t first_row, row_count;
};

struct line_table {
	const struct dwarf_unit *unit;
	struct source_map *map;
	VECTOR(const char *) directories;
	VECTOR(struct line_file) files;
	location_list rows; // rising within each sequence
	VECTOR(struct line_sequence) sequences;
	span_list spans; // each value is an index in `sequences`
};

// Keeps what precedes any damage, and marks the map as damaged. Files go into the map.
void line_table_read(struct line_table *table, const struct dwarf_unit *unit,
		     struct source_map *map);
// Passes any want of memory on to the map.
void line_table_deinit(struct line_table *table);

// The source map's number for one of the program's files, or 0.
uint32_t line_table_file(struct line_table *table, uint64_t index);
