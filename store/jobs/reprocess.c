#include "store/batches.h"
#include "store/groups.h"
#include "store/jobs/batch.h"
#include "store/jobs/process.h"

// The row is that of take_result's query.
static enum fate judge(struct db *db, const struct result *result, const struct rows *row)
{
	const struct unwinding *unwinding = &result->unwinding;
	if (column_int(row, 0)) // its first job will use all that this one did
		return FATE_UNCHANGED;
	if (result->failure.code)
		return FATE_FAILED;
	if (bytes_equal(column_bytes(row, 1), unwinding->report.packed))
		return FATE_UNCHANGED;
	return lookups_have_losses(db, result->crash, unwinding->lookups.items,
				   unwinding->lookups.count)
		       ? FATE_SKIPPED
		       : FATE_CHANGED;
}

static void count_move(struct db *db, int64_t batch, const struct report *report,
		       const char *old_signature)
{
	struct move move = {
		.product = report->product ?: "",
		.from = old_signature ?: GROUP_UNREADABLE,
		.to = report->signature ?: GROUP_UNREADABLE,
		.crashes = 1,
	};
	if (strcmp(move.from, move.to) != 0)
		batch_count_move(db, batch, &move);
}

static void take_result(struct db *db, struct result *result)
{
	int64_t batch = result->job.subject >> CRASH_NUMBER_BITS;
	struct rows row =
		db_query(db,
			 "SELECT state = 'queued', r.packed, signature, capped FROM crashes"
			 " JOIN crash_files f ON f.crash = number AND ordinal = 0"
			 " LEFT JOIN reports r ON r.crash = number WHERE number = $1",
			 sql_int(result->crash));
	if (!rows_next(&row)) {
		batch_count(db, batch, FATE_SKIPPED, 1);
		return;
	}
	enum fate fate = judge(db, result, &row);
	if (fate == FATE_CHANGED)
		count_move(db, batch, &result->unwinding.report, column_text(&row, 2));
	batch_count(db, batch, fate, 1);
	if (column_int(&row, 0) || db_int(db, "SELECT kind = $2 FROM batches WHERE number = $1",
					  sql_int(batch), sql_int(BATCH_DRY_RUN)))
		return;
	result_fetch_symbols(db, result);
	// One that a quota kept from its version or its group may be let in now.
	if (fate != FATE_UNCHANGED || column_int(&row, 3))
		result_save(db, result);
}

enum outcome reprocess_job(struct worker *worker, struct job *job, struct error *err)
{
	int64_t crash = job->subject & ((INT64_C(1) << CRASH_NUMBER_BITS) - 1);
	return process_crash(worker, job, crash, take_result, err);
}
