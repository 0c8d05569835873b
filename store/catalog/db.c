#include "base/shortage.h"
#include "store/catalog/engine.h"

#include <inttypes.h>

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

bool db_is_shared(const struct db *db)
{
	return db->is_shared;
}

void db_close(struct db *db)
{
	if (!db)
		return;
	db->engine->close(db);
	vector_deinit(&db->prepared);
	vector_deinit(&db->afterthoughts);
	buffer_deinit(&db->news.reports);
	free(db->draft);
	free(db);
}

void db_script(struct db *db, const char *sql)
{
	if (!db->err.code)
		db->engine->script(db, sql);
}

void db_release_memory(struct db *db)
{
	db->engine->release_memory(db);
}

// Transactions

void db_begin_read(struct db *db)
{
	db->engine->begin(db, ACCESS_READ);
}

void db_begin_write(struct db *db, bool durable)
{
	db->engine->begin(db, durable ? ACCESS_WRITE : ACCESS_WRITE_UNSYNCED);
}

bool db_end(struct db *db, struct error *err)
{
	db_save_draft(db);
	if (shortage_in_thread())
		db_fail_for_memory(db);
	db->engine->end(db);
	if (!db->err.code)
		return true;
	*err = db->err;
	db->err.code = ERR_NONE;
	return false;
}

void db_end_edition(struct db *db)
{
	db->edition++;
}

uint64_t db_edition_number(const struct db *db)
{
	return db->edition;
}

void db_tell_of_report(struct db *db, int64_t crash, const struct error *verdict)
{
	const char *message = verdict ? verdict->message : "";
	if (db->is_shared)
		buffer_printf(&db->news.reports, "%" PRId64 " %d %.*s\n", crash,
			      verdict ? verdict->code : ERR_NONE, (int)strcspn(message, "\n"),
			      message);
}

void db_write_soon(struct db *db, void (*apply)(struct db *db, int64_t subject), int64_t subject)
{
	if (db->engine->is_writing(db))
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

// Statements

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

void **db_place_for(struct db *db, const char *sql)
{
	size_t at = position_of(db, sql), count = db->prepared.count;
	if (at < count && db->prepared.items[at].sql == sql)
		return &db->prepared.items[at].statement;
	if (!vector_offer(&db->prepared, (struct prepared){ 0 })) {
		db_fail_for_memory(db);
		return NULL;
	}
	struct prepared *place = &db->prepared.items[at];
	memmove(place + 1, place, (count - at) * sizeof *place);
	*place = (struct prepared){ .sql = sql };
	return &place->statement;
}

struct rows db_start_for(struct db *db, enum yield yield, const char *sql,
			 const struct value *values)
{
	return (struct rows){ db, db->err.code ? NULL : db->engine->start(db, sql, values, yield) };
}

static bool are_live(const struct rows *rows)
{
	return rows->statement && !rows->db->err.code;
}

bool rows_next(struct rows *rows)
{
	if (are_live(rows) && rows->db->engine->next(rows))
		return true;
	rows->statement = NULL;
	return false;
}

void rows_finish(struct rows rows)
{
	if (are_live(&rows))
		rows.db->engine->finish(&rows);
}

int64_t rows_first_int(struct rows rows)
{
	int64_t value = rows_next(&rows) ? column_int(&rows, 0) : 0;
	rows_finish(rows);
	return value;
}

int64_t rows_changed(struct rows rows)
{
	return are_live(&rows) ? rows.db->engine->changed(&rows) : 0;
}

int64_t rows_new_key(struct rows rows)
{
	return are_live(&rows) ? rows.db->engine->new_key(&rows) : 0;
}

int64_t db_recall_int(struct db *db, const char *sql, const struct value *values)
{
	return db->engine->recall ? db->engine->recall(db, sql, values)
				  : rows_first_int(db_start(db, sql, values));
}

// Columns

int64_t column_int(const struct rows *rows, int column)
{
	return rows->db->engine->column_int(rows, column);
}

struct bytes column_bytes(const struct rows *rows, int column)
{
	return rows->db->engine->column_bytes(rows, column);
}

const char *column_text(const struct rows *rows, int column)
{
	return rows->db->engine->column_text(rows, column);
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
