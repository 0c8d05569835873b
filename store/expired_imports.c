#include "store/expired_imports.h"

void expired_import_remember(struct db *db, int64_t crash, struct tally tally)
{
	db_run(db,
	       "INSERT INTO expired_imports SELECT resend_key, crash, $2, $3, $4"
	       " FROM resend_keys JOIN submissions USING (crash) WHERE crash = $1 AND is_imported "
	       "= 1"
	       " ON CONFLICT DO NOTHING",
	       sql_int(crash), sql_int(tally.start), sql_int(tally.group), sql_int(tally.release));
}

void expired_import_forget(struct db *db, const struct digest *key)
{
	struct rows row = db_query(db,
				   "SELECT start, group_number, release_number, crash FROM "
				   "expired_imports WHERE resend_key = $1",
				   sql_bytes(digest_bytes(key)));
	if (!rows_next(&row))
		return;
	struct tally tally = { column_int(&row, 0), column_int(&row, 1), column_int(&row, 2),
			       .is_dropped = false };
	db_run(db, "DELETE FROM expired_imports WHERE group_number = $1 AND crash = $2",
	       sql_int(tally.group), sql_int(column_int(&row, 3)));
	// The group stays even if that empties it, as the crash is most likely on its way back.
	db_run(db, "UPDATE crash_groups SET expired = expired - 1 WHERE number = $1",
	       sql_int(tally.group));
	tally_take_back(db, tally);
}

void expired_imports_move(struct db *db, int64_t from_group, int64_t to_group)
{
	db_run(db, "UPDATE expired_imports SET group_number = $2 WHERE group_number = $1",
	       sql_int(from_group), sql_int(to_group));
}
