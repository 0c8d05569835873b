// Crashes as CSV (RFC 4180) that a spreadsheet will not run. The columns are read-only once they
// are chosen, so any thread may write a row.
#pragma once

#include "base/buffer.h"
#include "base/options.h"

#include <jansson.h>
#include <stdatomic.h>

#define DEFAULT_COLUMNS "id,crashed_at,product,version,install_id,group,status,signature"

struct csv_column {
	char *name;
	const struct crash_field *field; // NULL for an annotation
	atomic_bool has_value;		 // in any row so far
};

struct csv {
	VECTOR(struct csv_column) columns;
	bool needs_reports;   // and not just the items of a list
	bool is_for_terminal; // so control characters become escapes
};

// Adds columns, whose names have commas between. It exits as usage_fail does for a mistake.
void csv_choose(struct csv *csv, const struct usage *usage, const char *names);
void csv_deinit(struct csv *csv);

void csv_write_heading(const struct csv *csv, struct buffer *out);
// `report` may be NULL unless the columns need it.
void csv_write_row(struct csv *csv, const json_t *item, const json_t *report, struct buffer *out);
// Complains of each annotation that no row has had, as its name may be a slip.
void csv_check_use(const struct csv *csv);
