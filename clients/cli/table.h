// Rows for people: aligned, and on a terminal no wider than it. For the main thread only.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "clients/cli/terminal.h"

#define MAX_COLUMNS 12

struct column {
	const char *heading;
	enum style style;
	bool is_number;	    // and so aligned to the right
	bool may_shrink;    // by cutting its cells short
	size_t room_needed; // it is left out on a narrower terminal
};

// Set the columns, which are borrowed and end with a zeroed one.
struct table {
	const struct column *columns;
	VECTOR(const char *) cells;
	struct arena arena;
};

// Adds the next cell, row by row. It may hold a stranger's text.
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
// Prints the rows, if there are any, and releases them. A column with nothing in it is left out.
void table_print(struct table *table);
