// One connection to the catalog, for one thread at a time. Like a cursor, it remembers failure:
// after an error every query yields nothing, so run a whole transaction and test once, at db_end.
//
// SQL is a string literal, prepared once, with $1, $2... for values. Values are borrowed until the
// last row has been read.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "store/clock.h"

struct db;

enum db_purpose {
	DB_WRITE,
	DB_READ, // beside another process that writes; it never copies the log into the file
	// Takes no lock, and neither makes nor changes any file. What it reads is sound only if
	// nothing writes meanwhile, and closing it ends the locks of this process's other
	// connections.
	DB_PEEK,
};

struct db *db_open_to(enum db_purpose purpose, const char *path, struct error *err);
// To write.
struct db *db_open(const char *path, struct error *err);
void db_close(struct db *db);
// For the files of this folder.
struct sqlite3 *db_handle(struct db *db);

void db_begin_read(struct db *db);
// What is not durable is still atomic and ordered, but a power cut may undo it.
void db_begin_write(struct db *db, bool durable);
// Commits, or after a failure rolls back. The connection is then ready again.
bool db_end(struct db *db, struct error *err);
// Frees the pages that it has cached and is not using.
void db_release_memory(struct db *db);
// Fails the transaction for a reason of the caller's own.
void db_fail(struct db *db, const struct error *err);
void db_fail_for_memory(struct db *db);
// For a caller that acts outside the catalog on what a query did not find.
bool db_has_failed(const struct db *db);
// Runs statements that take no values, and keeps none of them prepared.
void db_script(struct db *db, const char *sql);
// A random number that a catalog shares with its copies, or 0 if it has yet to get one.
int64_t db_identity(struct db *db);
// Gives it one, or writes the one that it has again.
void db_identify(struct db *db);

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

// The pages in the log, as of this connection's last commit. No commit moves them into the file.
int64_t db_log_size(const struct db *db);
// Moves as many as readers allow, and returns how many of the log's pages are then in the file. The
// file is synced if that is all of them.
int64_t db_copy_log(struct db *db);
void db_sync_file(struct db *db);

// These two are for the connection that writes, outside a transaction; then call db_end.

// Moves the log into the file and empties it. Fails with ERR_CONFLICT if readers are in the way.
void db_empty_log(struct db *db);
// At start, with an empty log: see scrub_whole_file. It does that once in a file's life.
void db_scrub_once(struct db *db);

struct value {
	enum {
		VALUE_NULL,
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
		    : (struct value){ .type = VALUE_NULL };
}

// Rows need not be read to the end. They last until the same SQL runs again, or db_end.
struct rows {
	struct db *db;
	struct sqlite3_stmt *statement;
};

struct rows db_start(struct db *db, const char *sql, const struct value *values);
bool rows_next(struct rows *rows);
int64_t rows_first_int(struct rows rows);
int64_t rows_changed(struct rows rows);
int64_t rows_new_key(struct rows rows);

#define db_query(db, sql, ...) db_start(db, sql, (struct value[]){ { 0 }, __VA_ARGS__ })
// The first column of the first row, or 0.
#define db_int(...) rows_first_int(db_query(__VA_ARGS__))
// Yields how many rows were changed.
#define db_run(...) rows_changed(db_query(__VA_ARGS__))
// Inserts one row, and yields its SERIAL_KEY. For RETURNING, SQLite makes a table each time.
#define db_insert(...) rows_new_key(db_query(__VA_ARGS__))

int64_t column_int(const struct rows *rows, int column);
// These last until the next row. Text is NULL for NULL.
struct bytes column_bytes(const struct rows *rows, int column);
const char *column_text(const struct rows *rows, int column);
// The same, copied. An exhausted arena fails the transaction.
struct bytes column_copy_bytes(const struct rows *rows, int column, struct arena *arena);
const char *column_copy_text(const struct rows *rows, int column, struct arena *arena);
// Zeroed memory for results, or NULL, which fails the transaction.
void *db_array(struct db *db, struct arena *arena, size_t count, size_t size);
