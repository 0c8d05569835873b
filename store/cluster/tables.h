// Copies a catalog's tables from SQLite to PostgreSQL, knowing nothing of what they mean. For one
// thread.
#pragma once

#include "base/vector.h"
#include "store/catalog/db.h"

#define MAX_COLUMNS 24

// Its SQL is known to connections by its address, so the arena must outlast their use.
struct table {
	const char *name;
	size_t width;
	const char *columns[MAX_COLUMNS];
	int types[MAX_COLUMNS]; // as in struct value
	const char *select, *insert, *count, *analyze;
};

typedef VECTOR(struct table) table_list;

struct row {
	struct value values[1 + MAX_COLUMNS]; // from [1], as for db_start
};

// From SQLite, each after those that it refers to.
void tables_describe(struct db *source, struct arena *arena, table_list *tables);
// The rows of a file that has not changed always come in the same order.
struct rows table_rows_from(struct db *source, const struct table *table, int64_t offset);
// Copies it into the arena, and returns its size.
size_t row_read(const struct rows *rows, const struct table *table, struct arena *arena,
		struct row *row);
// The table must have such a column.
struct value *row_value(struct row *row, const struct table *table, const char *column);

// These are for PostgreSQL.
void tables_empty(struct db *target, const table_list *tables);
// So that no number which the source has ever given is given again.
void tables_continue_numbering(struct db *target, struct db *source);
