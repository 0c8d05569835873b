#include "store/webhooks/outbox.h"

#include "store/catalog/queue.h"
#include "store/clock.h"
#include "store/uuid.h"

#define MAX_WAITING 1000
#define MAX_AGE (3 * DAY_SECONDS * SECOND)
#define MAX_RETRY_DELAY (HOUR_SECONDS * SECOND)
// A receiver that refuses one message may take the next, so the webhook as a whole rests for less.
#define MAX_REST (60 * SECOND)
#define LONGEST_POSTING ((POST_SECONDS + 5) * SECOND)

// 1, 4, 16 seconds...
static int64_t back_off(int64_t failures, int64_t limit)
{
	return earliest(SECOND << 2 * earliest(failures - 1, 10), limit);
}

static void schedule(struct db *db, int64_t webhook)
{
	int64_t due =
		db_int(db, "SELECT min(due) FROM messages WHERE webhook = $1", sql_int(webhook));
	int64_t rest =
		db_int(db, "SELECT rests_until FROM webhooks WHERE number = $1", sql_int(webhook));
	if (due)
		queue_schedule(db, LANE_NOTIFY, JOB_DELIVER, webhook, latest(due, rest));
	else
		queue_cancel(db, JOB_DELIVER, webhook);
}

static void count_lost(struct db *db, int64_t webhook, int64_t count)
{
	if (count > 0)
		db_run(db, "UPDATE webhooks SET lost = lost + $2 WHERE number = $1",
		       sql_int(webhook), sql_int(count));
}

void outbox_add(struct db *db, const struct store *store, const struct webhook *webhook,
		const struct news *news)
{
	struct buffer body = { 0 };
	struct uuid id = uuid_random();
	message_write(&body, store, webhook, news);
	if (body.failed)
		db_fail_for_memory(db);
	db_run(db,
	       "INSERT INTO messages (webhook, id, body, created, due) VALUES ($1, $2, $3, $4, $4)",
	       sql_int(webhook->number), sql_text(id.text), sql_bytes(buffer_bytes(&body)),
	       sql_int(clock_now()));
	buffer_deinit(&body);
	count_lost(
		db, webhook->number,
		db_change(
			db,
			"DELETE FROM messages WHERE webhook = $1 AND number <= (SELECT number"
			" FROM messages WHERE webhook = $1 ORDER BY number DESC LIMIT 1 OFFSET $2)",
			sql_int(webhook->number), sql_int(MAX_WAITING)));
	schedule(db, webhook->number);
}

bool outbox_take(struct db *db, int64_t webhook, struct arena *arena, struct posting *posting)
{
	int64_t now = clock_now();
	count_lost(
		db, webhook,
		db_change(db,
			  "DELETE FROM messages WHERE webhook = $1 AND created < $2"
			  " AND (SELECT failures FROM webhooks WHERE number = $1) + failures > 0",
			  sql_int(webhook), sql_int(now - MAX_AGE)));
	struct rows row = db_query(
		db,
		"SELECT m.number, id, body, url, secret FROM messages m JOIN webhooks w"
		" ON w.number = webhook WHERE webhook = $1 AND due <= $2 AND rests_until <= $2"
		" ORDER BY due, m.number LIMIT 1",
		sql_int(webhook), sql_int(now));
	bool is_due = rows_next(&row);
	if (is_due) {
		*posting = (struct posting){
			.number = column_int(&row, 0),
			.id = column_copy_text(&row, 1, arena),
			.body = column_copy_bytes(&row, 2, arena),
			.url = column_copy_text(&row, 3, arena),
			.secret = column_copy_text(&row, 4, arena),
		};
		// This is its lease: a new message moves the job, and must not start a second call.
		db_run(db, "UPDATE webhooks SET rests_until = $2 WHERE number = $1",
		       sql_int(webhook), sql_int(now + LONGEST_POSTING));
	}
	schedule(db, webhook);
	return is_due;
}

// Returns how many attempts in a row have failed.
static int64_t keep_result(struct db *db, int64_t webhook, const struct posting *posting)
{
	int64_t now = clock_now();
	int64_t before =
		db_int(db, "SELECT failures FROM webhooks WHERE number = $1", sql_int(webhook));
	int64_t failures = posting->is_delivered ? 0 : before + 1;
	db_run(db, "UPDATE webhooks SET tried = $2, result = $3, failures = $4 WHERE number = $1",
	       sql_int(webhook), sql_int(now), sql_text(posting->result), sql_int(failures));
	// The receiver is back, so the rest need not wait out their delays.
	if (before > 0 && failures == 0)
		db_run(db, "UPDATE messages SET due = created WHERE webhook = $1",
		       sql_int(webhook));
	return failures;
}

static void postpone(struct db *db, int64_t message)
{
	int64_t failures =
		db_int(db, "SELECT failures + 1 FROM messages WHERE number = $1", sql_int(message));
	if (failures > 0) // unless it has been pushed out meanwhile
		db_run(db, "UPDATE messages SET failures = $2, due = $3 WHERE number = $1",
		       sql_int(message), sql_int(failures),
		       sql_int(clock_now() + back_off(failures, MAX_RETRY_DELAY)));
}

void outbox_settle(struct db *db, int64_t webhook, const struct posting *posting)
{
	int64_t failures = posting->was_interrupted ? 0 : keep_result(db, webhook, posting);
	if (posting->is_delivered)
		db_run(db, "DELETE FROM messages WHERE number = $1", sql_int(posting->number));
	else if (!posting->was_interrupted)
		postpone(db, posting->number);
	// Even a rest of no length puts the job behind the others that are due.
	if (posting->number)
		db_run(db, "UPDATE webhooks SET rests_until = $2 WHERE number = $1",
		       sql_int(webhook),
		       sql_int(clock_now() + (failures ? back_off(failures, MAX_REST) : 0)));
	schedule(db, webhook);
}
