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
	uint32_t start, end, first_line;
	// Where a linker folded identical functions, each keeps its sequence, for the same code.
	uint32_t rival; // the next of those: its index plus one, or 0
	bool is_claimed;
};

struct line_table {
	const struct dwarf_unit *unit;
	struct source_map *map;
	VECTOR(const char *) directories;
	VECTOR(struct line_file) files;
	location_list rows; // rising within each sequence
	VECTOR(struct line_sequence) sequences;
	span_list spans; // sorted and disjoint; each value is an index in `sequences`
	bool is_whole;
};

// Keeps what precedes any damage, and marks the map as damaged. Files go into the map.
void line_table_read(struct line_table *table, const struct dwarf_unit *unit,
		     struct source_map *map);
// Passes any want of memory on to the map.
void line_table_deinit(struct line_table *table);

// The source map's number for one of the program's files, or 0.
uint32_t line_table_file(struct line_table *table, uint64_t index);

static inline bool line_table_is_folded(const struct line_table *table, const struct span *span)
{
	const struct line_sequence *sequence = &table->sequences.items[span->value];
	return sequence->start == span->start && (sequence->rival != 0 || sequence->is_claimed);
}

// Gives a folded span to the sequence of the function that is declared at `line`. Returns
// false if another function has had it.
bool line_table_claim(struct line_table *table, struct span *span, uint32_t line);
