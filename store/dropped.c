#include "store/dropped.h"

#include "store/search/tallies.h"
#include "store/triage/succession.h"

#define MAX_REMEMBERED 100000

void dropped_remember(struct db *db, int64_t crash, int64_t group, const char *signature)
{
	int64_t number = db_int(
		db,
		"INSERT INTO dropped_crashes (id, received, group_number, signature, version)"
		" SELECT id, received, $2, $3, version FROM crashes WHERE number = $1"
		" RETURNING number",
		sql_int(crash), sql_int(group), sql_text(signature));
	db_run(db,
	       "INSERT INTO dropped_keys SELECT resend_key, $2 FROM resend_keys WHERE crash = $1"
	       " ON CONFLICT DO NOTHING",
	       sql_int(crash), sql_int(number));
	db_run(db, "DELETE FROM dropped_crashes WHERE number <= $1",
	       sql_int(number - MAX_REMEMBERED));
}

bool dropped_read(struct db *db, const char *id, struct arena *arena, struct crash *crash)
{
	struct rows row = db_query(
		db,
		"SELECT received, coalesce(d.signature, g.signature), nullif(product, ''),"
		" version FROM dropped_crashes d JOIN crash_groups g ON g.number = group_number"
		" WHERE id = $1",
		sql_text(id));
	if (!rows_next(&row))
		return false;
	*crash = (struct crash){
		.id = arena_string(arena, bytes_of_string(id)),
		.state = "dropped",
		.received = column_int(&row, 0),
		.signature = column_copy_text(&row, 1, arena),
		.product = column_copy_text(&row, 2, arena),
		.version = column_copy_text(&row, 3, arena),
	};
	return true;
}

bool dropped_find(struct db *db, const struct digest *key, struct uuid *id)
{
	struct rows row = db_query(db,
				   "SELECT id FROM dropped_keys JOIN dropped_crashes"
				   " ON number = crash WHERE resend_key = $1",
				   sql_bytes(digest_bytes(key)));
	return rows_next(&row) && uuid_parse(column_bytes(&row, 0), id);
}

bool dropped_forget(struct db *db, const char *id)
{
	int64_t group =
		db_int(db, "DELETE FROM dropped_crashes WHERE id = $1 RETURNING group_number",
		       sql_text(id));
	db_run(db, "UPDATE crash_groups SET dropped = dropped - 1 WHERE number = $1",
	       sql_int(group));
	if (group)
		tally_forget_dropped(db, group);
	if (db_int(db, "SELECT kept = 0 FROM crash_groups WHERE number = $1", sql_int(group)))
		succession_settle(db, group, ENDED_BY_ERASURE);
	return group != 0;
}
