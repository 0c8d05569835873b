// One connection to the catalog, for one thread at a time. Like a cursor, it remembers failure:
// after an error every query yields nothing, so run a whole transaction and test once, at db_end.
//
// SQL is a string literal that SQLite and PostgreSQL both accept. It is prepared once, and has $1,
// $2... for values. Values are borrowed until the last row has been read.
//
// PostgreSQL sends every row at once, so a query that is not read to its end needs a LIMIT. It also
// makes a round trip for each answer that is waited for, and for nothing else: so prefer db_run to
// db_change, and start several queries before reading the first.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "store/clock.h"

struct db;

void db_close(struct db *db);
// Whether other nodes use this catalog too.
bool db_is_shared(const struct db *db);

void db_begin_read(struct db *db);
// What is not durable is still atomic and ordered, but a power cut may undo it.
void db_begin_write(struct db *db, bool durable);
// Commits, or after a failure rolls back. The connection is then ready again.
bool db_end(struct db *db, struct error *err);
// Frees what it has cached and is not using.
void db_release_memory(struct db *db);
// Fails the transaction for a reason of the caller's own.
void db_fail(struct db *db, const struct error *err);
void db_fail_for_memory(struct db *db);
// For a caller that acts outside the catalog on what a query did not find.
bool db_has_failed(const struct db *db);
// Runs statements that take no values, and keeps none of them prepared.
void db_script(struct db *db, const char *sql);

// Symbols and tokens are read for every crash and seldom change, so what is read of them may be
// kept for as long as an edition of the catalog lasts. A zeroed one has ended.
struct edition {
	uint64_t number;
	int64_t end; // on the steady clock, in case another program writes to the catalog
};

// For whatever changes them.
void db_end_edition(struct db *db);
// These are for the connection that writes, and count its own transaction.
uint64_t db_edition_number(const struct db *db);

static inline bool db_is_at(const struct db *db, struct edition edition)
{
	return edition.number == db_edition_number(db) && clock_steady() < edition.end;
}

// Tells the other nodes, when this commits, that a crash has left the queue. The verdict is NULL
// unless its snapshot cannot be read.
void db_tell_of_report(struct db *db, int64_t crash, const struct error *verdict);

// A small write that may be lost, such as the time of a last use.
struct afterthought {
	void (*apply)(struct db *db, int64_t subject);
	int64_t subject;
};

// Applies it at once if the transaction writes, and otherwise keeps it for db_take_afterthought.
void db_write_soon(struct db *db, void (*apply)(struct db *db, int64_t subject), int64_t subject);
bool db_take_afterthought(struct db *db, struct afterthought *afterthought);

// A row that a transaction changes again and again, and writes once. It is zeroed at first, and
// `save` is called before the commit. There is room for one kind. NULL fails the transaction.
void *db_draft(struct db *db, size_t size, void (*save)(struct db *db, void *draft));
// Saves any draft now, so that SQL sees it.
void db_save_draft(struct db *db);

struct value {
	enum {
		VALUE_NULL,
		VALUE_NO_TEXT,
		VALUE_INT,
		VALUE_TEXT,
		VALUE_BYTES
	} type;
	int64_t number;
	struct bytes bytes;
};

static inline struct value sql_int(int64_t number)
{
	return (struct value){ .type = VALUE_INT, .number = number };
}

static inline struct value sql_bytes(struct bytes bytes)
{
	return (struct value){ .type = VALUE_BYTES, .bytes = bytes };
}

// Valid UTF-8, or NULL.
static inline struct value sql_text(const char *text)
{
	return text ? (struct value){ .type = VALUE_TEXT, .bytes = bytes_of_string(text) }
		    : (struct value){ .type = VALUE_NO_TEXT };
}

// In place of a number or of bytes.
static inline struct value sql_null(void)
{
	return (struct value){ .type = VALUE_NULL };
}

// Rows need not be read to the end. They last until the same SQL runs again, or db_end.
struct rows {
	struct db *db;
	void *statement;
};

enum yield {
	YIELD_ROWS,
	YIELD_KEY,
};

struct rows db_start_for(struct db *db, enum yield yield, const char *sql,
			 const struct value *values);

static inline struct rows db_start(struct db *db, const char *sql, const struct value *values)
{
	return db_start_for(db, YIELD_ROWS, sql, values);
}

bool rows_next(struct rows *rows);
void rows_finish(struct rows rows);
int64_t rows_first_int(struct rows rows);
int64_t rows_changed(struct rows rows);
int64_t rows_new_key(struct rows rows);
int64_t db_recall_int(struct db *db, const char *sql, const struct value *values);

#define SQL_VALUES(...) ((struct value[]){ { 0 }, __VA_ARGS__ })
#define db_query(db, sql, ...) db_start(db, sql, SQL_VALUES(__VA_ARGS__))
// The first column of the first row, or 0.
#define db_int(...) rows_first_int(db_query(__VA_ARGS__))
// The same, for a writer's question that comes up for crash after crash. It may give the answer
// that it gave earlier in the transaction, unless an INSERT or a DELETE has since named the table.
#define db_recall(db, sql, ...) db_recall_int(db, sql, SQL_VALUES(__VA_ARGS__))
// For a statement whose outcome is of no interest. If it fails, so does the transaction.
#define db_run(...) rows_finish(db_query(__VA_ARGS__))
// Yields how many rows were changed.
#define db_change(...) rows_changed(db_query(__VA_ARGS__))
// Inserts one row, and yields its `number`, which is a SERIAL_KEY.
#define db_insert(db, sql, ...) \
	rows_new_key(db_start_for(db, YIELD_KEY, sql, SQL_VALUES(__VA_ARGS__)))

int64_t column_int(const struct rows *rows, int column);
// These last until the next row. Text is NULL for NULL.
struct bytes column_bytes(const struct rows *rows, int column);
const char *column_text(const struct rows *rows, int column);
// The same, copied. An exhausted arena fails the transaction.
struct bytes column_copy_bytes(const struct rows *rows, int column, struct arena *arena);
const char *column_copy_text(const struct rows *rows, int column, struct arena *arena);
// Zeroed memory for results, or NULL, which fails the transaction.
void *db_array(struct db *db, struct arena *arena, size_t count, size_t size);
