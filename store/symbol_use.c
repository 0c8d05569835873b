#include "store/symbol_use.h"

#include "store/clock.h"
#include "store/history.h"
#include "store/symbol_links.h"

#define GRAIN SECOND

static void set_last_use(struct db *db, int64_t module, int64_t time)
{
	db_run(db, "UPDATE modules SET last_used = $2 WHERE number = $1 AND last_used < $2",
	       sql_int(module), sql_int(time));
}

static void use_now(struct db *db, int64_t module)
{
	set_last_use(db, module, clock_now());
}

int64_t module_note_use(struct db *db, int64_t module)
{
	if (module && db_int(db, "SELECT 1 FROM modules WHERE number = $1 AND last_used < $2",
			     sql_int(module), sql_int(clock_now() - GRAIN)))
		db_write_soon(db, use_now, module);
	return module;
}

void key_note_use(struct db *db, struct bytes key)
{
	struct rows rows = db_query(db,
				    "SELECT module FROM symbol_keys WHERE symbol_key = $1 ORDER BY "
				    "module DESC LIMIT $2",
				    sql_bytes(key), sql_int(MAX_CANDIDATES));
	while (rows_next(&rows))
		module_note_use(db, column_int(&rows, 0));
}

void modules_set_expiry(struct db *db, int64_t age)
{
	db_run(db, "UPDATE symbol_expiry SET age = $1", sql_int(age));
	db_run(db, "UPDATE modules SET last_used = $1 WHERE is_pinned = 0 AND last_used = 0",
	       sql_int(clock_now()));
}

static void follow_user(struct db *db, int64_t user, void *context)
{
	int64_t *time = context;
	*time = latest(*time, db_int(db,
				     "SELECT CASE WHEN is_pinned = 1 THEN $2 ELSE last_used END"
				     " FROM modules WHERE number = $1",
				     sql_int(user), sql_int(clock_now())));
}

int64_t module_next_unused(struct db *db, int64_t time, bool *is_saved)
{
	int64_t module = db_int(db,
				"SELECT number FROM modules WHERE is_pinned = 0 AND last_used < $1"
				" ORDER BY last_used LIMIT 1",
				sql_int(time));
	int64_t last_use = 0;
	struct rows files =
		db_query(db, "SELECT number FROM symbol_files WHERE module = $1", sql_int(module));
	while (rows_next(&files))
		links_visit_users(db, column_int(&files, 0), follow_user, &last_use);
	set_last_use(db, module, last_use);
	*is_saved = last_use >= time;
	return module;
}

static void set_pin(struct db *db, void *context)
{
	const struct pinning *pinning = context;
	int64_t files = 0, changes = 0;
	struct rows rows = symbols_matching(db, &(struct symbol_filter){ .id = pinning->id });
	for (; rows_next(&rows); files++)
		changes += db_change(
			db,
			"UPDATE modules SET is_pinned = $2 WHERE number = $1 AND is_pinned <> $2",
			sql_int(column_int(&rows, 1)), sql_int(pinning->pins));
	if (changes > 0)
		history_add(db, &(struct deed){ .actor = pinning->actor,
						.action = pinning->pins ? "pin" : "unpin",
						.detail = pinning->id });
	if (files > 0)
		return;
	struct error err;
	error_set(&err, ERR_NOT_FOUND,
		  "no symbol file has that SHA-256, code id or debug id; list them to see what is "
		  "held");
	db_fail(db, &err);
}

bool symbols_set_pin(struct store *store, const struct pinning *pinning, struct error *err)
{
	return catalog_write(store->catalog, set_pin, (void *)pinning, err);
}
