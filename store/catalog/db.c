#include "store/catalog/db.h"

#include "base/vector.h"
#include "store/catalog/scrubbing.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>

#define LOCK_PATIENCE 10000 // milliseconds
#define READER_PATIENCE 250 // the same; nothing is written meanwhile

struct prepared {
	const char *sql; // compared by address
	sqlite3_stmt *statement;
};

struct db {
	sqlite3 *handle;
	VECTOR(struct prepared) prepared;
	VECTOR(struct afterthought) afterthoughts;
	uint64_t edition;
	bool durable;
	struct error err;
};

// Without secure_delete and temp_store, an erased crash would linger in free pages and side files.
static const char settings[] = "PRAGMA synchronous = FULL;"
			       "PRAGMA foreign_keys = ON;"
			       "PRAGMA secure_delete = ON;"
			       "PRAGMA temp_store = MEMORY;"
			       "PRAGMA cache_size = -512;";

void db_fail(struct db *db, const struct error *err)
{
	if (!db->err.code)
		db->err = *err;
}

void db_fail_for_memory(struct db *db)
{
	if (!db->err.code)
		error_no_memory(&db->err);
}

static bool check(struct db *db, int status)
{
	if (status == SQLITE_OK || db->err.code)
		return !db->err.code;
	errno = status == SQLITE_IOERR ? sqlite3_system_errno(db->handle) : 0;
	if (errno)
		error_from_errno(&db->err, "the catalog failed: %s", sqlite3_errmsg(db->handle));
	else
		error_set(&db->err, ERR_IO, "the catalog failed: %s", sqlite3_errmsg(db->handle));
	db->err.code = ERR_IO;
	return false;
}

// Its statistics would take a lock for every allocation.
static void configure_sqlite(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct db *db_open(const char *path, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, configure_sqlite);
	struct db *db = calloc(1, sizeof *db);
	if (!db) {
		error_no_memory(err);
		return NULL;
	}
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	check(db, sqlite3_open_v2(path, &db->handle, flags, scrubbing_vfs()));
	if (!db->err.code)
		sqlite3_busy_timeout(db->handle, LOCK_PATIENCE);
	db_script(db, settings);
	db->durable = true;
	if (!db->err.code)
		return db;
	*err = db->err;
	db_close(db);
	return NULL;
}

void db_close(struct db *db)
{
	if (!db)
		return;
	vector_each(prepared, &db->prepared)
		sqlite3_finalize(prepared->statement);
	vector_deinit(&db->prepared);
	vector_deinit(&db->afterthoughts);
	sqlite3_close(db->handle);
	free(db);
}

void db_script(struct db *db, const char *sql)
{
	if (!db->err.code)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

void db_end_edition(struct db *db)
{
	db->edition++;
}

uint64_t db_edition_number(const struct db *db)
{
	return db->edition;
}

void db_write_soon(struct db *db, void (*apply)(struct db *db, int64_t subject), int64_t subject)
{
	if (sqlite3_txn_state(db->handle, NULL) == SQLITE_TXN_WRITE)
		apply(db, subject);
	else
		vector_push(&db->afterthoughts, (struct afterthought){ apply, subject });
}

bool db_take_afterthought(struct db *db, struct afterthought *afterthought)
{
	if (db->afterthoughts.count == 0)
		return false;
	*afterthought = db->afterthoughts.items[--db->afterthoughts.count];
	return true;
}

void db_empty_log(struct db *db)
{
	sqlite3_busy_timeout(db->handle, READER_PATIENCE);
	int status =
		sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	if (status == SQLITE_BUSY)
		error_set(&db->err, ERR_CONFLICT, "something is still reading the catalog's log");
	check(db, status);
	sqlite3_busy_timeout(db->handle, LOCK_PATIENCE);
	// The pages in the cache have not been scrubbed, and would go into the log again.
	sqlite3_db_release_memory(db->handle);
}

void db_release_memory(struct db *db)
{
	sqlite3_db_release_memory(db->handle);
}

void db_scrub_once(struct db *db)
{
	if (db_int(db, "PRAGMA user_version") != 0)
		return;
	int page_size = (int)db_int(db, "PRAGMA page_size");
	if (!db->err.code)
		check(db, scrub_whole_file(db->handle, page_size));
	sqlite3_db_release_memory(db->handle);
	db_script(db, "PRAGMA user_version = 1");
}

void db_begin_read(struct db *db)
{
	db_run(db, "BEGIN");
}

void db_begin_write(struct db *db, bool durable)
{
	if (durable != db->durable)
		db_script(db,
			  durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
	if (!db->err.code)
		db->durable = durable;
	db_run(db, "BEGIN IMMEDIATE");
}

bool db_end(struct db *db, struct error *err)
{
	vector_each(prepared, &db->prepared)
		if (sqlite3_stmt_busy(prepared->statement))
			sqlite3_reset(prepared->statement);
	if (!sqlite3_get_autocommit(db->handle))
		db_run(db, "COMMIT");
	if (!db->err.code)
		return true;
	if (!sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	*err = db->err;
	db->err.code = ERR_NONE;
	return false;
}

static sqlite3_stmt *prepare(struct db *db, const char *sql)
{
	vector_each(prepared, &db->prepared) {
		if (prepared->sql == sql) {
			sqlite3_reset(prepared->statement);
			return prepared->statement;
		}
	}
	sqlite3_stmt *statement = NULL;
	if (!check(db, sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
					  &statement, NULL)))
		return NULL;
	if (vector_push(&db->prepared, (struct prepared){ sql, statement }))
		return statement;
	sqlite3_finalize(statement);
	db_fail_for_memory(db);
	return NULL;
}

static int bind_value(sqlite3_stmt *statement, int slot, const struct value *value)
{
	const char *data = value->bytes.data ? (const char *)value->bytes.data : "";
	switch (value->type) {
	case VALUE_INT:
		return sqlite3_bind_int64(statement, slot, value->number);
	case VALUE_TEXT:
		return sqlite3_bind_text64(statement, slot, data, value->bytes.size, SQLITE_STATIC,
					   SQLITE_UTF8);
	case VALUE_BYTES:
		return sqlite3_bind_blob64(statement, slot, data, value->bytes.size, SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, slot);
	}
}

struct rows db_start(struct db *db, const char *sql, const struct value *values)
{
	sqlite3_stmt *statement = db->err.code ? NULL : prepare(db, sql);
	// To SQLite "$2" is a name, whose slot depends on where it first appears.
	for (int slot = statement ? sqlite3_bind_parameter_count(statement) : 0; slot > 0; slot--) {
		long number = strtol(sqlite3_bind_parameter_name(statement, slot) + 1, NULL, 10);
		check(db, bind_value(statement, slot, &values[number]));
	}
	return (struct rows){ db, statement };
}

bool rows_next(struct rows *rows)
{
	if (!rows->statement || rows->db->err.code)
		return false;
	int status = sqlite3_step(rows->statement);
	if (status == SQLITE_ROW)
		return true;
	if (status != SQLITE_DONE)
		check(rows->db, status);
	sqlite3_reset(rows->statement);
	rows->statement = NULL;
	return false;
}

int64_t rows_first_int(struct rows rows)
{
	int64_t value = rows_next(&rows) ? column_int(&rows, 0) : 0;
	check(rows.db, sqlite3_reset(rows.statement));
	return value;
}

int64_t rows_changed(struct rows rows)
{
	rows_next(&rows);
	return rows.db->err.code ? 0 : sqlite3_changes64(rows.db->handle);
}

int64_t rows_new_key(struct rows rows)
{
	return rows_changed(rows) ? sqlite3_last_insert_rowid(rows.db->handle) : 0;
}

int64_t column_int(const struct rows *rows, int column)
{
	return sqlite3_column_int64(rows->statement, column);
}

// SQLite returns NULL both for a NULL and for want of memory.
static const void *checked(const struct rows *rows, const void *value)
{
	if (!value && sqlite3_errcode(rows->db->handle) == SQLITE_NOMEM)
		db_fail_for_memory(rows->db);
	return value;
}

struct bytes column_bytes(const struct rows *rows, int column)
{
	const uint8_t *data = checked(rows, sqlite3_column_blob(rows->statement, column));
	return (struct bytes){ data,
			       data ? (size_t)sqlite3_column_bytes(rows->statement, column) : 0 };
}

const char *column_text(const struct rows *rows, int column)
{
	return checked(rows, sqlite3_column_text(rows->statement, column));
}

void *db_array(struct db *db, struct arena *arena, size_t count, size_t size)
{
	void *memory = arena_array(arena, count, size);
	if (!memory)
		db_fail_for_memory(db);
	return memory;
}

struct bytes column_copy_bytes(const struct rows *rows, int column, struct arena *arena)
{
	struct bytes value = column_bytes(rows, column);
	void *copy = value.size ? db_array(rows->db, arena, value.size, 1) : NULL;
	return copy ? (struct bytes){ memcpy(copy, value.data, value.size), value.size }
		    : (struct bytes){ 0 };
}

const char *column_copy_text(const struct rows *rows, int column, struct arena *arena)
{
	const char *text = column_text(rows, column);
	const char *copy = text ? arena_string(arena, bytes_of_string(text)) : NULL;
	if (arena->failed)
		db_fail_for_memory(rows->db);
	return copy;
}
