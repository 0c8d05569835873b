#include "store/catalog/sqlite/connection.h"

#include "base/shortage.h"
#include "store/catalog/engine.h"
#include "store/catalog/sqlite/gathering.h"
#include "store/catalog/sqlite/resyncing.h"
#include "store/catalog/sqlite/scrubbing.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#define LOCK_PATIENCE 10000 // milliseconds
#define READER_PATIENCE 250 // the same; nothing is written meanwhile

struct statement {
	sqlite3_stmt *handle;
	int slot_count;
	// To SQLite "$2" is a name, whose slot is where it first appears.
	uint8_t numbers[MAX_VALUES];
};

struct sqlite {
	struct db db;
	sqlite3 *handle;
	int64_t log_size;
	bool durable;
};

// Without secure_delete and temp_store, an erased crash would linger in free pages and side files.
static const char settings[] = "PRAGMA synchronous = FULL;"
			       "PRAGMA foreign_keys = ON;"
			       "PRAGMA secure_delete = ON;"
			       "PRAGMA temp_store = MEMORY;"
			       "PRAGMA cache_size = -512;";

static struct sqlite *sqlite_of(struct db *db)
{
	return (struct sqlite *)db;
}

struct sqlite3 *db_handle(struct db *db)
{
	return sqlite_of(db)->handle;
}

static bool check(struct db *db, int status)
{
	if (status == SQLITE_OK || db->err.code)
		return !db->err.code;
	shortage_note_if(status == SQLITE_NOMEM);
	int cause = resyncing_take_cause();
	bool is_the_disks = status == SQLITE_IOERR || status == SQLITE_FULL;
	errno = is_the_disks ? cause ?: sqlite3_system_errno(db_handle(db)) : 0;
	if (errno)
		error_from_errno(&db->err, "the catalog failed: %s", sqlite3_errmsg(db_handle(db)));
	else
		error_set(&db->err, ERR_IO, "the catalog failed: %s",
			  sqlite3_errmsg(db_handle(db)));
	if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
		error_set(&db->err, ERR_IO, "%s; see `unspoold check`, or restore a backup",
			  db->err.message);
	db->err.code = ERR_IO;
	return false;
}

// Statements

static bool compile(struct db *db, const char *sql, struct statement *fresh)
{
	if (!check(db, sqlite3_prepare_v3(db_handle(db), sql, -1, SQLITE_PREPARE_PERSISTENT,
					  &fresh->handle, NULL)))
		return false;
	fresh->slot_count = sqlite3_bind_parameter_count(fresh->handle);
	if (fresh->slot_count > MAX_VALUES)
		return error_set(&db->err, ERR_IO, "a statement has too many values");
	for (int i = 0; i < fresh->slot_count; i++)
		fresh->numbers[i] = (uint8_t)strtol(
			sqlite3_bind_parameter_name(fresh->handle, i + 1) + 1, NULL, 10);
	return true;
}

static void free_statement(struct statement *statement)
{
	if (statement)
		sqlite3_finalize(statement->handle);
	free(statement);
}

static const struct statement *prepare(struct db *db, const char *sql)
{
	void **place = db_place_for(db, sql);
	if (!place || *place)
		return place ? *place : NULL;
	struct statement *fresh = calloc(1, sizeof *fresh);
	if (fresh && compile(db, sql, fresh))
		return *place = fresh;
	free_statement(fresh);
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

static void *start(struct db *db, const char *sql, const struct value *values, enum yield yield)
{
	(void)yield;
	const struct statement *statement = prepare(db, sql);
	if (!statement)
		return NULL;
	sqlite3_reset(statement->handle);
	for (int i = 0; i < statement->slot_count; i++)
		check(db, bind_value(statement->handle, i + 1, &values[statement->numbers[i]]));
	return statement->handle;
}

static bool next(struct rows *rows)
{
	int status = sqlite3_step(rows->statement);
	if (status == SQLITE_ROW)
		return true;
	if (status != SQLITE_DONE)
		check(rows->db, status);
	sqlite3_reset(rows->statement);
	return false;
}

static void finish(struct rows *rows)
{
	if (sqlite3_stmt_busy(rows->statement) || next(rows))
		check(rows->db, sqlite3_reset(rows->statement));
}

static int64_t changed(struct rows *rows)
{
	finish(rows);
	return rows->db->err.code ? 0 : sqlite3_changes64(db_handle(rows->db));
}

// For RETURNING, SQLite would make a table each time.
static int64_t new_key(struct rows *rows)
{
	return changed(rows) ? sqlite3_last_insert_rowid(db_handle(rows->db)) : 0;
}

static int64_t int_in(const struct rows *rows, int column)
{
	return sqlite3_column_int64(rows->statement, column);
}

// SQLite returns NULL both for a NULL and for want of memory.
static const void *checked(const struct rows *rows, const void *value)
{
	if (!value && sqlite3_errcode(db_handle(rows->db)) == SQLITE_NOMEM)
		db_fail_for_memory(rows->db);
	return value;
}

static struct bytes bytes_in(const struct rows *rows, int column)
{
	const uint8_t *data = checked(rows, sqlite3_column_blob(rows->statement, column));
	return (struct bytes){ data,
			       data ? (size_t)sqlite3_column_bytes(rows->statement, column) : 0 };
}

static const char *text_in(const struct rows *rows, int column)
{
	return checked(rows, sqlite3_column_text(rows->statement, column));
}

static void script(struct db *db, const char *sql)
{
	check(db, sqlite3_exec(db_handle(db), sql, NULL, NULL, NULL));
}

// Transactions

static void begin(struct db *db, enum access access)
{
	if (access == ACCESS_READ) {
		db_run(db, "BEGIN");
		return;
	}
	bool durable = access == ACCESS_WRITE;
	if (durable != sqlite_of(db)->durable)
		db_script(db,
			  durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
	if (!db->err.code)
		sqlite_of(db)->durable = durable;
	db_run(db, "BEGIN IMMEDIATE");
}

static bool is_writing(struct db *db)
{
	return sqlite3_txn_state(db_handle(db), NULL) == SQLITE_TXN_WRITE;
}

static void commit(struct db *db)
{
	sqlite3_stmt *statement = db_query(db, "COMMIT").statement;
	if (!statement)
		return;
	int status = is_writing(db) ? step_gathering(statement) : sqlite3_step(statement);
	check(db, status == SQLITE_DONE ? SQLITE_OK : status);
	sqlite3_reset(statement);
}

// Even this takes memory. Left open, half a transaction would be committed along with the next.
static void roll_back(struct db *db)
{
	while (!sqlite3_get_autocommit(db_handle(db)) &&
	       sqlite3_exec(db_handle(db), "ROLLBACK", NULL, NULL, NULL) == SQLITE_NOMEM)
		sqlite3_sleep(1);
}

static void end(struct db *db)
{
	vector_each(prepared, &db->prepared) {
		const struct statement *statement = prepared->statement;
		if (statement && sqlite3_stmt_busy(statement->handle))
			sqlite3_reset(statement->handle);
	}
	if (!sqlite3_get_autocommit(db_handle(db)))
		commit(db);
	if (db->err.code)
		roll_back(db);
}

// Opening

static void release_memory(struct db *db)
{
	sqlite3_db_release_memory(db_handle(db));
}

static void close_connection(struct db *db)
{
	vector_each(prepared, &db->prepared)
		free_statement(prepared->statement);
	sqlite3_close(db_handle(db));
}

static const struct engine engine = {
	.close = close_connection,
	.begin = begin,
	.is_writing = is_writing,
	.end = end,
	.release_memory = release_memory,
	.script = script,
	.start = start,
	.next = next,
	.finish = finish,
	.changed = changed,
	.new_key = new_key,
	.column_int = int_in,
	.column_bytes = bytes_in,
	.column_text = text_in,
	.leasing = &sqlite_leasing,
};

static int note_log_size(void *db, sqlite3 *handle, const char *name, int pages)
{
	(void)handle;
	(void)name;
	sqlite_of(db)->log_size = pages;
	return SQLITE_OK;
}

// Its statistics would take a lock for every allocation.
static void configure_sqlite(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

// SQLite would make a log, and a file to index it in. With no log, it is told that the file cannot
// change. With one, it is told that it is alone, and so keeps the index in memory.
static void open_to_peek(struct db *db, const char *path)
{
	char name[3 * PATH_MAX];
	int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX;
	snprintf(name, sizeof name, "%s-wal", path);
	if (access(name, F_OK) == 0) {
		check(db, sqlite3_open_v2(path, &sqlite_of(db)->handle, flags, "unix-none"));
		db_script(db, "PRAGMA locking_mode = EXCLUSIVE");
		return;
	}
	char *end = stpcpy(name, "file:");
	for (; *path && end < name + sizeof name - sizeof "%00?immutable=1"; path++)
		end += snprintf(end, sizeof "%00", "%%%02x", (uint8_t)*path);
	stpcpy(end, "?immutable=1");
	check(db, sqlite3_open_v2(name, &sqlite_of(db)->handle, flags | SQLITE_OPEN_URI, NULL));
}

struct db *db_open_to(enum db_purpose purpose, const char *path, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, configure_sqlite);
	struct sqlite *sqlite = malloc(sizeof *sqlite);
	if (!sqlite) {
		error_no_memory(err);
		return NULL;
	}
	*sqlite = (struct sqlite){ .db.engine = &engine, .durable = true };
	struct db *db = &sqlite->db;
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	if (purpose == DB_WRITE)
		check(db, sqlite3_open_v2(path, &sqlite->handle, flags, gathering_vfs()));
	else if (purpose == DB_READ)
		check(db, sqlite3_open_v2(path, &sqlite->handle,
					  SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL));
	else
		open_to_peek(db, path);
	if (!db->err.code) {
		sqlite3_db_config(sqlite->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
				  purpose != DB_WRITE, NULL);
		sqlite3_busy_timeout(sqlite->handle, LOCK_PATIENCE);
		sqlite3_wal_hook(sqlite->handle, note_log_size, db);
	}
	db_script(db, settings);
	if (!db->err.code)
		return db;
	*err = db->err;
	db_close(db);
	return NULL;
}

struct db *db_open(const char *path, struct error *err)
{
	return db_open_to(DB_WRITE, path, err);
}

// The file and its log

int64_t db_identity(struct db *db)
{
	return db_int(db, "PRAGMA application_id");
}

void db_identify(struct db *db)
{
	int32_t identity = (int32_t)db_identity(db);
	if (identity == 0)
		identity = (int32_t)arc4random_uniform(INT32_MAX) + 1;
	char sql[48];
	snprintf(sql, sizeof sql, "PRAGMA application_id = %" PRId32, identity);
	db_script(db, sql);
}

int64_t db_log_size(struct db *db)
{
	return sqlite_of(db)->log_size;
}

int64_t db_copy_log(struct db *db)
{
	int copied = 0;
	sqlite3_wal_checkpoint_v2(db_handle(db), NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, &copied);
	sqlite_of(db)->log_size = 0;
	return copied > 0 ? copied : 0;
}

void db_sync_file(struct db *db)
{
	sqlite3_file *file = NULL;
	sqlite3_file_control(db_handle(db), "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	if (file && file->pMethods)
		file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

void db_empty_log(struct db *db)
{
	sqlite_of(db)->log_size = 0;
	sqlite3_busy_timeout(db_handle(db), READER_PATIENCE);
	int status = sqlite3_wal_checkpoint_v2(db_handle(db), NULL, SQLITE_CHECKPOINT_TRUNCATE,
					       NULL, NULL);
	if (status == SQLITE_BUSY)
		error_set(&db->err, ERR_CONFLICT, "something is still reading the catalog's log");
	check(db, status);
	sqlite3_busy_timeout(db_handle(db), LOCK_PATIENCE);
	// The pages in the cache have not been scrubbed, and would go into the log again.
	sqlite3_db_release_memory(db_handle(db));
}

void db_scrub_once(struct db *db)
{
	if (db_int(db, "PRAGMA user_version") != 0)
		return;
	int page_size = (int)db_int(db, "PRAGMA page_size");
	if (!db->err.code)
		check(db, scrub_whole_file(db_handle(db), page_size));
	sqlite3_db_release_memory(db_handle(db));
	db_script(db, "PRAGMA user_version = 1");
}
