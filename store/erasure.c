#include "store/erasure.h"

#include "store/catalog/queue.h"
#include "store/dump_total.h"
#include "store/expired_imports.h"
#include "store/groups.h"
#include "store/search/entries.h"

void erasure_deinit(struct erasure *erasure)
{
	vector_deinit(&erasure->blobs);
}

static bool has_dump(struct db *db, int64_t crash)
{
	return db_int(db, "SELECT 1 FROM crash_files WHERE crash = $1", sql_int(crash));
}

static void count_dumpless(struct db *db, int64_t crash, int64_t more)
{
	db_run(db,
	       "UPDATE crash_groups SET dumpless = dumpless + $2"
	       " WHERE number = (SELECT group_number FROM crashes WHERE number = $1)",
	       sql_int(crash), sql_int(more));
}

// Returns their size.
static int64_t erase_files(struct db *db, int64_t crash, struct erasure *erasure)
{
	struct rows rows = db_query(
		db, "SELECT blob_key FROM crash_files WHERE crash = $1 AND blob_key IS NOT NULL",
		sql_int(crash));
	while (rows_next(&rows)) {
		struct blob_key key = blob_key_from(column_text(&rows, 0));
		blob_disown(db, key.text);
		vector_push(&erasure->blobs, key); // or else it waits for the next start
	}
	int64_t size = dump_total_remove(db, crash);
	db_run(db, "DELETE FROM crash_files WHERE crash = $1", sql_int(crash));
	queue_cancel(db, JOB_PROCESS, crash);
	return size;
}

// Without its lookups, no sweep comes to it.
int64_t dump_expire(struct db *db, int64_t crash, struct erasure *erasure)
{
	if (!has_dump(db, crash))
		return 0;
	count_dumpless(db, crash, 1);
	int64_t size = erase_files(db, crash, erasure);
	db_run(db, "DELETE FROM lookups WHERE crash = $1", sql_int(crash));
	int64_t group = db_int(
		db, "UPDATE crashes SET size = size - $2 WHERE number = $1 RETURNING group_number",
		sql_int(crash), sql_int(size));
	db_run(db, "UPDATE crash_groups SET size = size - $2 WHERE number = $1", sql_int(group),
	       sql_int(size));
	return size;
}

void crash_erase(struct db *db, int64_t crash, struct erasure *erasure)
{
	if (!has_dump(db, crash))
		count_dumpless(db, crash, -1);
	erase_files(db, crash, erasure);
	entry_remove(db, crash);
	struct rows rows =
		db_query(db, "DELETE FROM crashes WHERE number = $1 RETURNING group_number, size",
			 sql_int(crash));
	while (rows_next(&rows))
		group_remove(db, column_int(&rows, 0), column_int(&rows, 1), 0);
}

void crash_expire(struct db *db, int64_t crash, struct erasure *erasure)
{
	int64_t group =
		db_int(db,
		       "UPDATE crash_groups SET expired = expired + 1 WHERE number ="
		       " (SELECT group_number FROM crashes WHERE number = $1) RETURNING number",
		       sql_int(crash));
	if (group)
		expired_import_remember(db, crash, tally_add(db, crash, group, false));
	crash_erase(db, crash, erasure);
}

void erasure_finish(struct store *store, struct erasure *erasure)
{
	blobs_discard(store, &erasure->blobs);
	erasure_deinit(erasure);
}
