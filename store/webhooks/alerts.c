#include "store/webhooks/alerts.h"

#include "store/catalog/queue.h"
#include "store/webhooks/webhooks.h"

#define SPIKE_CHECKS_PER_WINDOW 10
#define MAX_SPIKE_DELAY (30 * SECOND)

static void raise_alerts(struct db *db, enum event event, int64_t group, int64_t crash,
			 const char *version)
{
	db_run(db,
	       "INSERT INTO alerts (webhook, group_number, crash, version, raised)"
	       " SELECT number, $2, nullif($3, 0), $4, $5 FROM webhooks WHERE events & $1 <> 0",
	       sql_int(event), sql_int(group), sql_int(crash), sql_text(version),
	       sql_int(clock_now()));
}

void alerts_raise_regression(struct db *db, int64_t group, int64_t crash, const char *version)
{
	// A webhook whose query passed over the last regression must not hear of this one twice.
	db_run(db, "DELETE FROM alerts WHERE group_number = $1 AND crash IS NOT NULL",
	       sql_int(group));
	raise_alerts(db, EVENT_REGRESSION, group, crash, version);
}

void alerts_move_regressions(struct db *db, int64_t from_group, int64_t to_group)
{
	db_run(db,
	       "UPDATE alerts SET group_number = $2 WHERE group_number = $1 AND crash IS NOT NULL",
	       sql_int(from_group), sql_int(to_group));
}

// A bug is news to a webhook only if every group that its crashes have been in still is.
static void follow_move(struct db *db, const struct arrival *arrival)
{
	struct value group = sql_int(arrival->group), origin = sql_int(arrival->origin);
	if (arrival->founds_group)
		db_run(db,
		       "INSERT INTO alerts (webhook, group_number, version, raised)"
		       " SELECT webhook, $1, version, raised FROM alerts"
		       " WHERE group_number = $2 AND crash IS NULL",
		       group, origin);
	else
		db_run(db,
		       "DELETE FROM alerts WHERE group_number = $1 AND crash IS NULL AND webhook "
		       "NOT IN"
		       " (SELECT webhook FROM alerts WHERE group_number = $2 AND crash IS NULL)",
		       group, origin);
}

static bool has_alerts(struct db *db)
{
	return db_recall(db, "SELECT 1 FROM alerts LIMIT 1");
}

void alerts_follow(struct db *db, const struct arrival *arrival)
{
	if (arrival->origin)
		follow_move(db, arrival);
	else if (arrival->founds_group)
		raise_alerts(db, EVENT_NEW, arrival->group, 0, arrival->version);
	if (!arrival->founds_group && has_alerts(db))
		db_run(db,
		       "UPDATE alerts SET stirs = stirs + 1 WHERE group_number IN"
		       " ($1, (SELECT merged_into FROM crash_groups WHERE number = $1))",
		       sql_int(arrival->group));
}

// A job that is queued already keeps its time, or a stream of crashes would have it run nonstop.
static int64_t queue_once(struct db *db, const char *kind, int64_t subject, int64_t due)
{
	if (db_int(db, "SELECT 1 FROM jobs WHERE kind = $1 AND subject = $2", sql_text(kind),
		   sql_int(subject)))
		return 0;
	queue_schedule(db, LANE_NOTIFY, kind, subject, due);
	return due;
}

int64_t alerts_queue(struct db *db, bool has_new_crash)
{
	int64_t due = 0, window = 0;
	if (has_alerts(db) && db_int(db, "SELECT 1 FROM alerts WHERE stirs > 0 LIMIT 1"))
		due = queue_once(db, JOB_ALERT, 0, clock_now());
	if (has_new_crash)
		window = db_recall(db,
				   "SELECT min(spike_window) FROM webhooks WHERE events & $1 <> 0",
				   sql_int(EVENT_SPIKE));
	int64_t delay = earliest(window * SECOND / SPIKE_CHECKS_PER_WINDOW, MAX_SPIKE_DELAY);
	int64_t look = window ? queue_once(db, JOB_SPIKES, SPIKES_WAIT, clock_now() + delay) : 0;
	return due ?: look;
}

// A fetch that has failed once may take long to succeed.
bool regrouping_is_pending(struct db *db)
{
	return db_int(
		db,
		"SELECT 1 WHERE EXISTS (SELECT 1 FROM jobs WHERE lane = $1)"
		" OR EXISTS (SELECT 1 FROM jobs WHERE kind IN ($2, $3, $4, $5) AND strikes = 0)",
		sql_int(LANE_REDO), sql_text(JOB_INDEX), sql_text(JOB_FETCH),
		sql_text(JOB_UPGRADE_MODULE), sql_text(JOB_UPGRADE_CRASHES));
}
