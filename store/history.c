#include "store/history.h"

#include "store/clock.h"

void history_add(struct db *db, const struct deed *deed)
{
	db_run(db,
	       "INSERT INTO history (happened, actor, action, group_number, crash_id, detail)"
	       " VALUES ($1, $2, $3, nullif($4, 0), $5, $6)",
	       sql_int(clock_now()), sql_text(deed->actor), sql_text(deed->action),
	       sql_int(deed->group), sql_text(deed->crash_id), sql_text(deed->detail));
}

static void add(struct db *db, void *deed)
{
	history_add(db, deed);
}

bool history_record(struct store *store, const struct deed *deed, struct error *err)
{
	struct deed copy = *deed;
	return catalog_write(store->catalog, add, &copy, err);
}

void history_forget_crash(struct db *db, const char *crash_id)
{
	db_run(db, "UPDATE history SET crash_id = NULL WHERE crash_id = $1", sql_text(crash_id));
}
