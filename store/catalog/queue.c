#include "store/catalog/queue.h"

#include "store/clock.h"

void queue_add(struct db *db, enum lane_id lane, const char *kind, int64_t subject)
{
	db_run(db,
	       "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ($1, $2, $3, $4, $4)"
	       " ON CONFLICT DO NOTHING",
	       sql_text(kind), sql_int(subject), sql_int(lane), sql_int(clock_now()));
}

void queue_add_leased(struct db *db, struct job *job)
{
	job->created = clock_now();
	job->lease = 1;
	job->number = db_insert(db,
				"INSERT INTO jobs (kind, subject, lane, created, due, lease)"
				" VALUES ($1, $2, $3, $4, $5, 1)",
				sql_text(job->kind), sql_int(job->subject), sql_int(job->lane),
				sql_int(job->created), sql_int(job->lease_end));
}

void queue_schedule(struct db *db, enum lane_id lane, const char *kind, int64_t subject,
		    int64_t due)
{
	db_run(db,
	       "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ($1, $2, $3, $4, $5)"
	       " ON CONFLICT (kind, subject) DO UPDATE SET due = $5 WHERE jobs.due <> $5",
	       sql_text(kind), sql_int(subject), sql_int(lane), sql_int(clock_now()), sql_int(due));
}

void queue_restart(struct db *db, enum lane_id lane, const char *kind, int64_t subject)
{
	db_run(db,
	       "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ($1, $2, $3, $4, $4)"
	       " ON CONFLICT (kind, subject) DO UPDATE SET due = $4, lease = jobs.lease + 1",
	       sql_text(kind), sql_int(subject), sql_int(lane), sql_int(clock_now()));
}

void queue_cancel(struct db *db, const char *kind, int64_t subject)
{
	db_run(db, "DELETE FROM jobs WHERE kind = $1 AND subject = $2", sql_text(kind),
	       sql_int(subject));
}

bool queue_holds_lease(struct db *db, const struct job *job)
{
	return db_int(db, "SELECT 1 FROM jobs WHERE number = $1 AND lease = $2",
		      sql_int(job->number), sql_int(job->lease));
}

void queue_finish(struct db *db, const struct job *job)
{
	db_run(db, "DELETE FROM jobs WHERE number = $1 AND lease = $2", sql_int(job->number),
	       sql_int(job->lease));
}

void queue_postpone(struct db *db, const struct job *job, int64_t due)
{
	db_run(db, "UPDATE jobs SET due = $3, strikes = $4 WHERE number = $1 AND lease = $2",
	       sql_int(job->number), sql_int(job->lease), sql_int(due), sql_int(job->strikes));
}

int64_t queue_next_due(struct db *db, enum lane_id lane)
{
	return db_int(db, "SELECT min(due) FROM jobs WHERE lane = $1", sql_int(lane)) ?: NEVER;
}
