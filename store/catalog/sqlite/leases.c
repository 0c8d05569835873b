// Leasing jobs on SQLite, where there is one server and one writer, and so no row to lock.
#include "store/catalog/engine.h"

static void add_leased(struct db *db, struct job *job)
{
	job->number = db_insert(db,
				"INSERT INTO jobs (kind, subject, lane, created, due, lease)"
				" VALUES ($1, $2, $3, $4, $5, 1)",
				sql_text(job->kind), sql_int(job->subject), sql_int(job->lane),
				sql_int(job->created), sql_int(job->lease_end));
}

static bool holds_lease(struct db *db, const struct job *job)
{
	return db_int(db, "SELECT 1 FROM jobs WHERE number = $1 AND lease = $2",
		      sql_int(job->number), sql_int(job->lease));
}

static size_t claim(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
		    size_t limit)
{
	size_t count = 0;
	struct rows rows =
		db_query(db,
			 "SELECT number, subject, created, lease + 1, strikes, kind FROM jobs"
			 " WHERE lane = $1 AND due <= $2 ORDER BY due, number LIMIT $3",
			 sql_int(lane), sql_int(clock_now()), sql_int((int64_t)limit));
	while (rows_next(&rows))
		jobs[count++] = job_from_row(&rows, lane, lease_end);
	for (size_t i = 0; i < count; i++)
		db_run(db, "UPDATE jobs SET lease = $2, due = $3 WHERE number = $1",
		       sql_int(jobs[i].number), sql_int(jobs[i].lease), sql_int(lease_end));
	return count;
}

static void recover(struct db *db)
{
	db_run(db, "UPDATE jobs SET due = $1 WHERE due > $1", sql_int(clock_now()));
}

const struct leasing sqlite_leasing = { add_leased, holds_lease, claim, recover };
