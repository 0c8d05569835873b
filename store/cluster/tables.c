#include "store/cluster/tables.h"

#include "base/buffer.h"

static int type_called(const char *name)
{
	return strcmp(name, "TEXT") == 0    ? VALUE_TEXT
	       : strcmp(name, "BYTEA") == 0 ? VALUE_BYTES
					    : VALUE_INT;
}

static void describe(struct db *source, struct arena *arena, struct table *table)
{
	const char *read = "", *names = "", *marks = "";
	struct rows rows =
		db_query(source, "SELECT name, type FROM pragma_table_info($1) ORDER BY cid",
			 sql_text(table->name));
	while (table->width < MAX_COLUMNS && rows_next(&rows)) {
		const char *name = column_copy_text(&rows, 0, arena) ?: "";
		const char *comma = table->width ? ", " : "";
		table->columns[table->width] = name;
		table->types[table->width++] = type_called(column_text(&rows, 1) ?: "");
		read = arena_printf(arena, "%s%s\"%s\" IS NULL, \"%s\"", read, comma, name, name);
		names = arena_printf(arena, "%s%s\"%s\"", names, comma, name);
		marks = arena_printf(arena, "%s%s$%zu", marks, comma, table->width);
	}
	table->select = arena_printf(arena, "SELECT %s FROM \"%s\" NOT INDEXED LIMIT -1 OFFSET $1",
				     read, table->name);
	table->insert = arena_printf(arena, "INSERT INTO \"%s\" (%s) VALUES (%s)", table->name,
				     names, marks);
	table->analyze = arena_printf(arena, "ANALYZE \"%s\"", table->name);
	table->count = arena_printf(arena, "SELECT count(*) FROM \"%s\"", table->name);
}

// A table's depth is the length of the longest chain of references that leads from it. The loose
// blobs are the folder's own to remove. A name with a sign in it is none of ours.
void tables_describe(struct db *source, struct arena *arena, table_list *tables)
{
	struct rows rows = db_query(
		source,
		"WITH RECURSIVE ours AS (SELECT name FROM sqlite_master WHERE type = 'table'"
		"  AND name NOT LIKE 'sqlite%' AND name NOT GLOB '*[^a-z0-9_]*'"
		"  AND name NOT IN ('migrations', 'loose_blobs')),"
		" chains (name, depth) AS (SELECT name, 0 FROM ours UNION"
		"  SELECT ours.name, depth + 1 FROM chains, ours, "
		"pragma_foreign_key_list(ours.name) link"
		"  WHERE link.\"table\" = chains.name AND depth < 16)"
		" SELECT name FROM chains GROUP BY name ORDER BY max(depth), name");
	while (rows_next(&rows)) {
		struct table table = { .name = column_copy_text(&rows, 0, arena) ?: "" };
		describe(source, arena, &table);
		vector_push(tables, table);
	}
}

struct rows table_rows_from(struct db *source, const struct table *table, int64_t offset)
{
	return db_query(source, table->select, sql_int(offset));
}

size_t row_read(const struct rows *rows, const struct table *table, struct arena *arena,
		struct row *row)
{
	size_t size = 0;
	for (int i = 0; (size_t)i < table->width; i++) {
		struct value *value = &row->values[1 + i];
		if (column_int(rows, 2 * i))
			*value = sql_null();
		else if (table->types[i] == VALUE_INT)
			*value = sql_int(column_int(rows, 2 * i + 1));
		else if (table->types[i] == VALUE_TEXT)
			*value = sql_text(column_copy_text(rows, 2 * i + 1, arena));
		else
			*value = sql_bytes(column_copy_bytes(rows, 2 * i + 1, arena));
		size += value->bytes.size;
	}
	return size;
}

struct value *row_value(struct row *row, const struct table *table, const char *column)
{
	for (size_t i = 0; i < table->width; i++)
		if (strcmp(table->columns[i], column) == 0)
			return &row->values[1 + i];
	return &row->values[0];
}

void tables_empty(struct db *target, const table_list *tables)
{
	struct buffer sql = { 0 };
	buffer_text(&sql, "TRUNCATE loose_blobs");
	vector_each(table, tables)
		buffer_printf(&sql, ", \"%s\"", table->name);
	db_script(target, buffer_string(&sql));
	buffer_deinit(&sql);
}

void tables_continue_numbering(struct db *target, struct db *source)
{
	struct rows rows = db_query(source, "SELECT name, seq FROM sqlite_sequence WHERE seq > 0");
	while (rows_next(&rows))
		db_run(target, "SELECT setval(pg_get_serial_sequence($1, 'number'), $2)",
		       sql_text(column_text(&rows, 0)), sql_int(column_int(&rows, 1)));
}
