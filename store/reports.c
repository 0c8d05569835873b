#include "store/reports.h"

#include "store/catalog/queue.h"
#include "store/string_pack.h"
#include "store/symbols.h"

#include <stdio.h>

// Few enough that crashes which share the commit are not kept waiting.
#define SWEEP_STEP 256
#define LOST_ANSWER (-1) // neither "nothing" nor, in all likelihood, any true answer

// A damaged copy must not hold its reporter's id, or a whole one would be taken for its resend.
static void release_report_id(struct db *db, int64_t crash)
{
	db_run(db, "DELETE FROM resend_keys WHERE crash = $1 AND is_report_id = 1", sql_int(crash));
}

// To ask SQLite is far cheaper than to delete nothing. To ask PostgreSQL is not.
static bool may_have_lookups(struct db *db, int64_t crash)
{
	return db_is_shared(db) ||
	       db_int(db, "SELECT 1 FROM lookups WHERE crash = $1 LIMIT 1", sql_int(crash));
}

void report_save(struct db *db, int64_t crash, const struct report *report)
{
	if (report->is_damaged)
		release_report_id(db, crash);
	db_run(db,
	       "UPDATE crashes SET state = 'processed', error = NULL, crashed_at = $2,"
	       " signature = $3, product = $4, version = $5, install_id = $6,"
	       " report_id = coalesce(report_id, $7) WHERE number = $1",
	       sql_int(crash), sql_int(report->crashed_at), sql_text(report->signature),
	       sql_text(report->product), sql_text(report->version), sql_text(report->install_id),
	       sql_text(report->report_id));
	if (may_have_lookups(db, crash))
		db_run(db, "DELETE FROM lookups WHERE crash = $1", sql_int(crash));
	db_run(db,
	       "INSERT INTO reports (crash, packed) VALUES ($1, $2)"
	       " ON CONFLICT (crash) DO UPDATE SET packed = excluded.packed",
	       sql_int(crash), sql_bytes(report->packed));
}

bool report_save_failure(struct db *db, int64_t crash, const char *reason,
			 const struct report *labels)
{
	release_report_id(db, crash);
	return db_change(db,
			 "UPDATE crashes SET state = 'failed', error = $2,"
			 " product = coalesce($3, product), version = coalesce($4, version),"
			 " install_id = coalesce($5, install_id)"
			 " WHERE number = $1 AND state <> 'processed'",
			 sql_int(crash), sql_text(reason), sql_text(labels->product),
			 sql_text(labels->version), sql_text(labels->install_id));
}

bool lookups_are_current(struct db *db, const struct lookup *lookups, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct answer answer;
		symbols_answer(db, lookups[i].key, &answer);
		if (answer.hash != lookups[i].answer)
			return false;
	}
	return true;
}

static bool is_loss(struct db *db, int64_t crash, const struct lookup *lookup)
{
	return lookup->answer == 0 && !bytes_start_with(lookup->key, ANY_PREFIX) &&
	       db_int(db,
		      "SELECT 1 FROM lookups JOIN reports USING (crash)"
		      " WHERE crash = $1 AND symbol_key = $2 AND answer <> 0",
		      sql_int(crash), sql_bytes(lookup->key));
}

bool lookups_have_losses(struct db *db, int64_t crash, const struct lookup *lookups, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_loss(db, crash, &lookups[i]))
			return true;
	return false;
}

// One question for all its missing modules, of which a new crash may have dozens.
static bool may_have_losses(struct db *db, int64_t crash, const struct lookup *lookups,
			    size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (lookups[i].answer == 0)
			return db_int(db, "SELECT 1 FROM reports WHERE crash = $1", sql_int(crash));
	return false;
}

bool lookups_note_losses(struct db *db, int64_t crash, const struct lookup *lookups, size_t count)
{
	int64_t losses = 0;
	if (!may_have_losses(db, crash, lookups, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (is_loss(db, crash, &lookups[i]))
			losses += db_change(db,
					    "UPDATE lookups SET answer = $3 WHERE crash = $1 AND "
					    "symbol_key = $2",
					    sql_int(crash), sql_bytes(lookups[i].key),
					    sql_int(LOST_ANSWER));
	return losses > 0;
}

struct bytes lookups_lost(struct db *db, int64_t crash, struct arena *arena)
{
	struct buffer pack = { 0 };
	struct rows rows = db_query(db,
				    "SELECT symbol_key FROM lookups WHERE crash = $1 AND answer = "
				    "$2 ORDER BY symbol_key",
				    sql_int(crash), sql_int(LOST_ANSWER));
	while (rows_next(&rows)) {
		struct bytes key = column_bytes(&rows, 0);
		bytes_take_until(&key, ':');
		pack_string(&pack, arena_string(arena, key));
	}
	return pack_keep(&pack, arena);
}

void lookups_save(struct db *db, int64_t crash, const struct lookup *lookups, size_t count)
{
	for (size_t i = 0; i < count; i++)
		db_run(db,
		       "INSERT INTO lookups (crash, symbol_key, answer) VALUES ($1, $2, $3)"
		       " ON CONFLICT (crash, symbol_key) DO UPDATE SET answer = $3",
		       sql_int(crash), sql_bytes(lookups[i].key), sql_int(lookups[i].answer));
}

// Giving each outdated lookup the current answer is the sweep's record of progress, and leaves the
// key in place should the job fail. The two ranges step over the lookups that are current, of which
// there may be millions.
static size_t sweep_key(struct db *db, struct bytes key, size_t limit)
{
	struct answer current;
	symbols_answer(db, key, &current);
	struct rows rows = db_query(
		db,
		"UPDATE lookups SET answer = $2 WHERE symbol_key = $1 AND crash IN ("
		" SELECT crash FROM lookups WHERE symbol_key = $1 AND answer < $2 UNION ALL"
		" SELECT crash FROM lookups WHERE symbol_key = $1 AND answer > $2 LIMIT $3)"
		" RETURNING crash",
		sql_bytes(key), sql_int(current.hash), sql_int((int64_t)limit));
	size_t count = 0;
	for (; rows_next(&rows); count++)
		queue_add(db, LANE_REDO, JOB_PROCESS, column_int(&rows, 0));
	return count;
}

bool reports_sweep(struct db *db, int64_t module)
{
	static const char *const prefixes[] = { ANY_PREFIX, ANY_WITH_LINES_PREFIX };
	size_t room = SWEEP_STEP;
	struct rows keys = db_query(db, "SELECT symbol_key FROM symbol_keys WHERE module = $1",
				    sql_int(module));
	while (room > 0 && rows_next(&keys)) {
		struct bytes key = column_bytes(&keys, 0);
		room -= sweep_key(db, key, room);
		for (size_t i = 0; i < COUNT_OF(prefixes) && bytes_start_with(key, "name:"); i++) {
			char twin[sizeof ANY_WITH_LINES_PREFIX "name:" + NAME_MAX];
			snprintf(twin, sizeof twin, "%s%.*s", prefixes[i], (int)key.size, key.data);
			room -= sweep_key(db, bytes_of_string(twin), room);
		}
	}
	return room == 0;
}

int64_t reports_redo_from(struct db *db, int64_t crash)
{
	int64_t rest = crash > SWEEP_STEP ? crash - SWEEP_STEP : 0;
	struct rows rows = db_query(db,
				    "SELECT crash FROM crash_files WHERE crash <= $1 AND crash > $2"
				    " AND ordinal = 0 ORDER BY crash DESC",
				    sql_int(crash), sql_int(rest));
	while (rows_next(&rows))
		queue_add(db, LANE_REDO, JOB_PROCESS, column_int(&rows, 0));
	return rest;
}
