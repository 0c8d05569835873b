#include "store/catalog/db.h"

#include "base/shortage.h"
#include "base/vector.h"
#include "store/catalog/gathering.h"
#include "store/catalog/resyncing.h"
#include "store/catalog/scrubbing.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_VALUES 24
#define LOCK_PATIENCE 10000 // milliseconds
#define READER_PATIENCE 250 // the same; nothing is written meanwhile

struct prepared {
	const char *sql; // compared by address
	sqlite3_stmt *statement;
	int slot_count;
	uint8_t numbers[MAX_VALUES]; // to SQLite "$2" is a name, whose slot is where it first
				     // appears
};

struct db {
	sqlite3 *handle;
	VECTOR(struct prepared) prepared; // in the order of their SQL's addresses
	VECTOR(struct afterthought) afterthoughts;
	void *draft;
	void (*save_draft)(struct db *db, void *draft);
	uint64_t edition;
	int64_t log_size;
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

bool db_has_failed(const struct db *db)
{
	return db->err.code != ERR_NONE;
}

static bool check(struct db *db, int status)
{
	if (status == SQLITE_OK || db->err.code)
		return !db->err.code;
	shortage_note_if(status == SQLITE_NOMEM);
	int cause = resyncing_take_cause();
	bool is_the_disks = status == SQLITE_IOERR || status == SQLITE_FULL;
	errno = is_the_disks ? cause ?: sqlite3_system_errno(db->handle) : 0;
	if (errno)
		error_from_errno(&db->err, "the catalog failed: %s", sqlite3_errmsg(db->handle));
	else
		error_set(&db->err, ERR_IO, "the catalog failed: %s", sqlite3_errmsg(db->handle));
	if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
		error_set(&db->err, ERR_IO, "%s; see `unspoold check`, or restore a backup",
			  db->err.message);
	db->err.code = ERR_IO;
	return false;
}

static int note_log_size(void *db, sqlite3 *handle, const char *name, int pages)
{
	(void)handle;
	(void)name;
	((struct db *)db)->log_size = pages;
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
		check(db, sqlite3_open_v2(path, &db->handle, flags, "unix-none"));
		db_script(db, "PRAGMA locking_mode = EXCLUSIVE");
		return;
	}
	char *end = stpcpy(name, "file:");
	for (; *path && end < name + sizeof name - sizeof "%00?immutable=1"; path++)
		end += snprintf(end, sizeof "%00", "%%%02x", (uint8_t)*path);
	stpcpy(end, "?immutable=1");
	check(db, sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_URI, NULL));
}

struct db *db_open(const char *path, struct error *err)
{
	return db_open_to(DB_WRITE, path, err);
}

struct sqlite3 *db_handle(struct db *db)
{
	return db->handle;
}

struct db *db_open_to(enum db_purpose purpose, const char *path, struct error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, configure_sqlite);
	struct db *db = calloc(1, sizeof *db);
	if (!db) {
		error_no_memory(err);
		return NULL;
	}
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	if (purpose == DB_WRITE)
		check(db, sqlite3_open_v2(path, &db->handle, flags, gathering_vfs()));
	else if (purpose == DB_READ)
		check(db, sqlite3_open_v2(path, &db->handle,
					  SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL));
	else
		open_to_peek(db, path);
	if (!db->err.code) {
		sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, purpose != DB_WRITE,
				  NULL);
		sqlite3_busy_timeout(db->handle, LOCK_PATIENCE);
		sqlite3_wal_hook(db->handle, note_log_size, db);
	}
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
	free(db->draft);
	free(db);
}

void db_script(struct db *db, const char *sql)
{
	if (!db->err.code)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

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
		vector_offer(&db->afterthoughts, (struct afterthought){ apply, subject });
}

bool db_take_afterthought(struct db *db, struct afterthought *afterthought)
{
	if (db->afterthoughts.count == 0)
		return false;
	*afterthought = db->afterthoughts.items[--db->afterthoughts.count];
	return true;
}

void *db_draft(struct db *db, size_t size, void (*save)(struct db *db, void *draft))
{
	db->draft = db->draft ?: calloc(1, size);
	db->save_draft = save;
	if (!db->draft)
		db_fail_for_memory(db);
	return db->draft;
}

void db_save_draft(struct db *db)
{
	if (db->draft)
		db->save_draft(db, db->draft);
	free(db->draft);
	db->draft = NULL;
}

int64_t db_log_size(const struct db *db)
{
	return db->log_size;
}

int64_t db_copy_log(struct db *db)
{
	int copied = 0;
	sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, &copied);
	db->log_size = 0;
	return copied > 0 ? copied : 0;
}

void db_sync_file(struct db *db)
{
	sqlite3_file *file = NULL;
	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	if (file && file->pMethods)
		file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}

void db_empty_log(struct db *db)
{
	db->log_size = 0;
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

static void commit(struct db *db)
{
	sqlite3_stmt *statement = db_query(db, "COMMIT").statement;
	if (!statement)
		return;
	bool writes = sqlite3_txn_state(db->handle, NULL) == SQLITE_TXN_WRITE;
	int status = writes ? step_gathering(statement) : sqlite3_step(statement);
	check(db, status == SQLITE_DONE ? SQLITE_OK : status);
	sqlite3_reset(statement);
}

// Even this takes memory. Left open, half a transaction would be committed along with the next.
static void roll_back(struct db *db)
{
	while (!sqlite3_get_autocommit(db->handle) &&
	       sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL) == SQLITE_NOMEM)
		sqlite3_sleep(1);
}

bool db_end(struct db *db, struct error *err)
{
	db_save_draft(db);
	if (shortage_in_thread())
		db_fail_for_memory(db);
	vector_each(prepared, &db->prepared)
		if (sqlite3_stmt_busy(prepared->statement))
			sqlite3_reset(prepared->statement);
	if (!sqlite3_get_autocommit(db->handle))
		commit(db);
	if (!db->err.code)
		return true;
	roll_back(db);
	*err = db->err;
	db->err.code = ERR_NONE;
	return false;
}

static size_t position_of(const struct db *db, const char *sql)
{
	size_t low = 0;
	for (size_t high = db->prepared.count; low < high;) {
		size_t middle = (low + high) / 2;
		if ((uintptr_t)db->prepared.items[middle].sql < (uintptr_t)sql)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool compile(struct db *db, struct prepared *fresh)
{
	if (!check(db, sqlite3_prepare_v3(db->handle, fresh->sql, -1, SQLITE_PREPARE_PERSISTENT,
					  &fresh->statement, NULL)))
		return false;
	fresh->slot_count = sqlite3_bind_parameter_count(fresh->statement);
	if (fresh->slot_count > MAX_VALUES)
		return error_set(&db->err, ERR_IO, "a statement has too many values");
	for (int i = 0; i < fresh->slot_count; i++)
		fresh->numbers[i] = (uint8_t)strtol(
			sqlite3_bind_parameter_name(fresh->statement, i + 1) + 1, NULL, 10);
	return true;
}

static const struct prepared *prepare(struct db *db, const char *sql)
{
	size_t at = position_of(db, sql), count = db->prepared.count;
	if (at < count && db->prepared.items[at].sql == sql) {
		sqlite3_reset(db->prepared.items[at].statement);
		return &db->prepared.items[at];
	}
	struct prepared fresh = { .sql = sql };
	if (!compile(db, &fresh) || !vector_offer(&db->prepared, fresh)) {
		sqlite3_finalize(fresh.statement);
		db_fail_for_memory(db);
		return NULL;
	}
	struct prepared *place = &db->prepared.items[at];
	memmove(place + 1, place, (count - at) * sizeof *place);
	*place = fresh;
	return place;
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
	const struct prepared *prepared = db->err.code ? NULL : prepare(db, sql);
	if (!prepared)
		return (struct rows){ db, NULL };
	for (int i = 0; i < prepared->slot_count; i++)
		check(db, bind_value(prepared->statement, i + 1, &values[prepared->numbers[i]]));
	return (struct rows){ db, prepared->statement };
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
