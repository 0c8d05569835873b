#include "store/reports.h"

#include "store/catalog/queue.h"
#include "store/symbols.h"

// Few enough that crashes which share the commit are not kept waiting.
#define SWEEP_STEP 256

// A damaged copy must not hold its reporter's id, or a whole one would be taken for its resend.
static void release_report_id(struct db *db, int64_t crash)
{
	db_run(db, "DELETE FROM resend_keys WHERE crash = $1 AND is_report_id = 1", sql_int(crash));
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
	db_run(db, "DELETE FROM lookups WHERE crash = $1", sql_int(crash));
	db_run(db,
	       "INSERT INTO reports (crash, packed) VALUES ($1, $2)"
	       " ON CONFLICT (crash) DO UPDATE SET packed = excluded.packed",
	       sql_int(crash), sql_bytes(report->packed));
}

void report_save_failure(struct db *db, int64_t crash, const char *reason)
{
	release_report_id(db, crash);
	db_run(db,
	       "UPDATE crashes SET state = 'failed', error = $2"
	       " WHERE number = $1 AND state <> 'processed'",
	       sql_int(crash), sql_text(reason));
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
	size_t room = SWEEP_STEP;
	struct rows keys = db_query(db, "SELECT symbol_key FROM symbol_keys WHERE module = $1",
				    sql_int(module));
	while (room > 0 && rows_next(&keys))
		room -= sweep_key(db, column_bytes(&keys, 0), room);
	return room == 0;
}

// A report that asked for a module which is now set aside would lose by being redone. The sweep
// finds it when the module is back.
int64_t reports_redo_from(struct db *db, int64_t crash)
{
	int64_t rest = crash > SWEEP_STEP ? crash - SWEEP_STEP : 0;
	struct rows rows = db_query(db,
				    "SELECT number FROM crashes WHERE number <= $1 AND number > $2"
				    " AND (state = 'failed' OR NOT EXISTS ("
				    "  SELECT 1 FROM lookups JOIN symbol_keys USING (symbol_key)"
				    "  JOIN modules ON modules.number = module"
				    "  WHERE crash = crashes.number AND modules.error IS NOT NULL))"
				    " ORDER BY number DESC",
				    sql_int(crash), sql_int(rest));
	while (rows_next(&rows))
		queue_add(db, LANE_REDO, JOB_PROCESS, column_int(&rows, 0));
	return rest;
}
