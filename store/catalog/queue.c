#include "store/catalog/queue.h"

#include "store/catalog/engine.h"

#include <stdio.h>

void queue_add(struct db *db, enum lane_id lane, const char *kind, int64_t subject)
{
	db->news.lanes |= 1U << lane;
	db_run(db,
	       "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ($1, $2, $3, $4, $4)"
	       " ON CONFLICT DO NOTHING",
	       sql_text(kind), sql_int(subject), sql_int(lane), sql_int(clock_now()));
}

void queue_schedule(struct db *db, enum lane_id lane, const char *kind, int64_t subject,
		    int64_t due)
{
	db->news.lanes |= 1U << lane;
	db_run(db,
	       "INSERT INTO jobs (kind, subject, lane, created, due) VALUES ($1, $2, $3, $4, $5)"
	       " ON CONFLICT (kind, subject) DO UPDATE SET due = $5 WHERE jobs.due <> $5",
	       sql_text(kind), sql_int(subject), sql_int(lane), sql_int(clock_now()), sql_int(due));
}

void queue_restart(struct db *db, enum lane_id lane, const char *kind, int64_t subject)
{
	db->news.lanes |= 1U << lane;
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

void queue_add_leased(struct db *db, struct job *job)
{
	job->created = clock_now();
	job->lease = 1;
	db->engine->leasing->add_leased(db, job);
}

struct job job_from_row(const struct rows *row, enum lane_id lane, int64_t lease_end)
{
	struct job job = {
		.number = column_int(row, 0),
		.subject = column_int(row, 1),
		.created = column_int(row, 2),
		.lease = column_int(row, 3),
		.lease_end = lease_end,
		.lane = lane,
		.strikes = column_int(row, 4),
	};
	snprintf(job.kind, sizeof job.kind, "%s", column_text(row, 5) ?: "");
	return job;
}

size_t queue_claim(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
		   size_t limit)
{
	return db->engine->leasing->claim(db, lane, lease_end, jobs, limit);
}

bool queue_holds_lease(struct db *db, const struct job *job)
{
	return db->engine->leasing->holds_lease(db, job);
}

void queue_recover(struct db *db)
{
	db->engine->leasing->recover(db);
}
