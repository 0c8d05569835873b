// The server's facts as cells of a table. For the main thread only.
#pragma once

#include "base/buffer.h"
#include "clients/cli/table.h"

#include <jansson.h>

// An RFC 3339 time or NULL, to the minute in UTC; on a terminal, where room is short, as an age.
void table_add_time(struct table *table, const char *text);
// A group's status: "open", "regressed", "resolved in 1.2".
void append_status(struct buffer *text, const json_t *group);
void table_add_status(struct table *table, const json_t *group);
// A fraction of one, as a percentage.
void table_add_share(struct table *table, double share);

#define WIDEST_SPARKLINE 50

// An array of counts, scaled to its own highest.
void append_sparkline(struct buffer *line, const json_t *counts, size_t width);
void table_add_sparkline(struct table *table, const json_t *counts);

// "" for a count of one, or else the ending.
static inline const char *plural(intmax_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}
