// Claiming jobs on SQLite, where there is one server and one writer, and so no row to lock.
#include "store/catalog/queue.h"

#include "store/clock.h"

#include <stdio.h>

size_t queue_claim(struct db *db, enum lane_id lane, int64_t lease_end, struct job *jobs,
		   size_t limit)
{
	size_t count = 0;
	struct rows rows =
		db_query(db,
			 "SELECT number, subject, created, lease, strikes, kind FROM jobs"
			 " WHERE lane = $1 AND due <= $2 ORDER BY due, number LIMIT $3",
			 sql_int(lane), sql_int(clock_now()), sql_int((int64_t)limit));
	while (rows_next(&rows)) {
		struct job *job = &jobs[count++];
		*job = (struct job){
			.number = column_int(&rows, 0),
			.subject = column_int(&rows, 1),
			.created = column_int(&rows, 2),
			.lease = column_int(&rows, 3) + 1,
			.lease_end = lease_end,
			.lane = lane,
			.strikes = column_int(&rows, 4),
		};
		snprintf(job->kind, sizeof job->kind, "%s", column_text(&rows, 5) ?: "");
	}
	for (size_t i = 0; i < count; i++)
		db_run(db, "UPDATE jobs SET lease = $2, due = $3 WHERE number = $1",
		       sql_int(jobs[i].number), sql_int(jobs[i].lease), sql_int(lease_end));
	return count;
}

void queue_recover(struct db *db)
{
	db_run(db, "UPDATE jobs SET due = $1 WHERE due > $1", sql_int(clock_now()));
}
