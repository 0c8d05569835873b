#include "store/expired_imports.h"

static void remember_id(struct db *db, int64_t crash, struct tally tally)
{
	struct rows row = db_query(db, "SELECT id FROM crashes WHERE number = $1", sql_int(crash));
	while (rows_next(&row))
		db_run(db,
		       "INSERT INTO expired_imports VALUES ($1, $2, $3, $4, $5)"
		       " ON CONFLICT DO NOTHING",
		       sql_bytes(column_bytes(&row, 0)), sql_int(crash), sql_int(tally.start),
		       sql_int(tally.group), sql_int(tally.release));
}

void expired_import_remember(struct db *db, int64_t crash, struct tally tally)
{
	if (!db_int(db, "SELECT is_imported FROM submissions WHERE crash = $1", sql_int(crash)))
		return;
	db_run(db,
	       "INSERT INTO expired_imports SELECT resend_key, crash, $2, $3, $4"
	       " FROM resend_keys WHERE crash = $1 ON CONFLICT DO NOTHING",
	       sql_int(crash), sql_int(tally.start), sql_int(tally.group), sql_int(tally.release));
	remember_id(db, crash, tally);
}

bool expired_import_recognize(struct db *db, struct bytes key, const char *product, int64_t crash)
{
	return db_change(
		db,
		"UPDATE expired_imports SET crash = $3 WHERE crash = ("
		" SELECT crash FROM expired_imports JOIN crash_groups ON number = group_number"
		" WHERE resend_key = $1 AND product = coalesce($2, product))",
		sql_bytes(key), sql_text(product), sql_int(crash));
}

int64_t expired_import_forget(struct db *db, int64_t crash)
{
	struct rows rows = db_query(db,
				    "DELETE FROM expired_imports WHERE crash = $1"
				    " RETURNING start, group_number, release_number",
				    sql_int(crash));
	struct tally tally = { 0 };
	while (rows_next(&rows))
		tally = (struct tally){ column_int(&rows, 0), column_int(&rows, 1),
					column_int(&rows, 2), .is_dropped = false };
	if (tally.group)
		tally_take_back(db, tally);
	return tally.group;
}

void expired_imports_move(struct db *db, int64_t from_group, int64_t to_group)
{
	db_run(db, "UPDATE expired_imports SET group_number = $2 WHERE group_number = $1",
	       sql_int(from_group), sql_int(to_group));
}
