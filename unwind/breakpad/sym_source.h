// What a Breakpad file says of its module's source: names, lines and inlined calls. The results
// belong to one thread, and their strings live in the map's arena.
#pragma once

#include "unwind/breakpad/sym_reader.h"
#include "unwind/objects/code_range.h"
#include "unwind/symbols/source_map.h"

// A FUNC or a PUBLIC record.
struct sym_name {
	uint32_t start, end; // a PUBLIC record has no size, and so ends where it starts
	const char *text;    // NULL where the tool made one up
	uint32_t arguments_size;
};

typedef VECTOR(struct sym_name) sym_name_list;

// Appends the names in the file's order, and fills in the map's lines and calls. `code` has a base
// of 0. A want of memory shows in the list or the map.
void sym_read_source(const struct sym_file *file, struct code_range code, bool skip_lines,
		     sym_name_list *names, struct source_map *map, struct sym_damage *damage);
