// Claims do not wait for the writers' turn, nor for each other: a job that anyone else has in hand
// is passed over. A job is leased while its `due` is its `lease_end`, and `holder` says to whom.
#include "store/catalog/postgres/leases.h"

#include "store/catalog/engine.h"
#include "store/catalog/postgres/locks.h"

// Lane by lane, as that is how the index has them.
#define MAKE_DUE(condition)                                                          \
	"UPDATE jobs SET due = $1 WHERE number = ANY (ARRAY(SELECT number FROM jobs" \
	" WHERE lane = ANY (ARRAY(SELECT generate_series(0, $2))) AND due > $1"      \
	" AND " condition " FOR UPDATE SKIP LOCKED))"

static void add_leased(struct db *db, struct job *job)
{
	job->number = db_insert(
		db,
		"INSERT INTO jobs (kind, subject, lane, created, due, lease, lease_end, holder)"
		" VALUES ($1, $2, $3, $4, $5, 1, $5, " THIS_NODE ")",
		sql_text(job->kind), sql_int(job->subject), sql_int(job->lane),
		sql_int(job->created), sql_int(job->lease_end));
}

static bool holds_lease(struct db *db, const struct job *job)
{
	return db_int(db, "SELECT 1 FROM jobs WHERE number = $1 AND lease = $2 FOR UPDATE",
		      sql_int(job->number), sql_int(job->lease));
}

static size_t claim(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
		    size_t limit)
{
	size_t count = 0;
	struct rows rows = db_query(
		db,
		"WITH chosen AS MATERIALIZED (SELECT number, due FROM jobs"
		"  WHERE lane = $1 AND due <= $2 ORDER BY due, number LIMIT $3"
		"  FOR UPDATE SKIP LOCKED),"
		" leased AS (UPDATE jobs SET lease = lease + 1, due = $4, lease_end = $4,"
		"  holder = " THIS_NODE " WHERE number = ANY (ARRAY(SELECT number FROM chosen))"
		"  RETURNING number, subject, created, lease, strikes, kind)"
		" SELECT leased.* FROM leased JOIN chosen USING (number) ORDER BY due, number",
		sql_int(lane), sql_int(clock_now()), sql_int((int64_t)limit), sql_int(lease_end));
	while (count < limit && rows_next(&rows))
		jobs[count++] = job_from_row(&rows, lane, lease_end);
	return count;
}

static void recover(struct db *db)
{
	db_run(db, MAKE_DUE("(due <> lease_end OR " HOLDER_HAS_GONE ")"), sql_int(clock_now()),
	       sql_int(LANE_COUNT));
}

void leases_take_back(struct db *db)
{
	db_run(db, MAKE_DUE("due = lease_end AND " HOLDER_HAS_GONE), sql_int(clock_now()),
	       sql_int(LANE_COUNT));
}

const struct leasing postgres_leasing = { add_leased, holds_lease, claim, recover };
