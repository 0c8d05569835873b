// Tries each webhook's query on its alerts, and turns those that match into messages.
#include "base/log.h"
#include "store/jobs/notify.h"
#include "store/triage/regressions.h"
#include "store/webhooks/alerts.h"
#include "store/webhooks/outbox.h"

#include <inttypes.h>

// Few enough that crashes which share the commit are not kept waiting.
#define STEP 64
// However fast crashes come, queries take a twentieth of a core at most.
#define REST_FACTOR 20
#define MIN_REST (SECOND / 10)

struct alert {
	int64_t number, group, crash, raised, stirs;
	const char *version;
	bool matches;
};

// One webhook's turn.
struct turn {
	struct store *store;
	int64_t after; // the number of the webhook whose turn came before
	struct arena arena;
	struct webhook webhook; // zeroed when all have had theirs
	struct alert alerts[STEP];
	size_t count;
};

static void read_alerts(struct db *db, struct turn *turn)
{
	int64_t last_raised = regrouping_is_pending(db) ? clock_now() - MAX_HOLD : NEVER;
	struct rows rows =
		db_query(db,
			 "SELECT number, group_number, crash, raised, stirs, version"
			 " FROM alerts WHERE webhook = $1 AND stirs > 0"
			 " AND (crash IS NOT NULL OR raised <= $2)"
			 " ORDER BY number DESC LIMIT $3",
			 sql_int(turn->webhook.number), sql_int(last_raised), sql_int(STEP));
	while (rows_next(&rows))
		turn->alerts[turn->count++] = (struct alert){
			.number = column_int(&rows, 0),
			.group = column_int(&rows, 1),
			.crash = column_int(&rows, 2),
			.raised = column_int(&rows, 3),
			.stirs = column_int(&rows, 4),
			.version = column_copy_text(&rows, 5, &turn->arena),
			.matches = !*turn->webhook.query,
		};
}

struct matching {
	struct counter groups, crashes; // of the alerts: 1 each, and more once it has matched
	struct counter witnesses;	// by group and release, the last matching crash to arrive
};

static bool note_hit(void *context, const struct hit *hit)
{
	struct matching *wanted = context;
	if (counter_get(&wanted->crashes, (uint64_t)hit->crash))
		counter_add(&wanted->crashes, (uint64_t)hit->crash, 1);
	if (hit->is_imported || !counter_get(&wanted->groups, hit->group))
		return true;
	counter_add(&wanted->groups, hit->group, 1);
	uint64_t key = (uint64_t)hit->group << 32 | hit->release;
	if (hit->crash && !counter_get(&wanted->witnesses, key))
		counter_add(&wanted->witnesses, key, hit->crash);
	return true;
}

// The earliest of the witnesses that bear the alert out; or one that is zeroed.
static struct suspect find_witness(struct db *db, struct arena *arena, const struct alert *alert,
				   const struct counter *witnesses)
{
	struct suspect first = { 0 };
	counter_each(witness, witnesses) {
		if ((int64_t)(witness->key >> 32) != alert->group ||
		    (first.crash && first.crash < witness->count))
			continue;
		struct rows row = db_query(
			db, "SELECT received, crashed_at, version FROM crashes WHERE number = $1",
			sql_int(witness->count));
		if (!rows_next(&row))
			continue;
		struct suspect suspect = {
			.crash = witness->count,
			.received = column_int(&row, 0),
			.crashed_at = column_int(&row, 1),
			.version = column_copy_text(&row, 2, arena),
		};
		if (!alert->crash || regression_is_shown_by(db, alert->group, &suspect))
			first = suspect;
	}
	return first;
}

static bool is_stale(const struct alert *alert)
{
	return alert->raised < clock_now() - ALERT_LIFETIME;
}

static void judge(struct db *db, struct arena *arena, struct alert *alert,
		  const struct matching *wanted)
{
	alert->matches = counter_get(alert->crash ? &wanted->crashes : &wanted->groups,
				     (uint64_t)(alert->crash ?: alert->group)) > 1;
	if (alert->crash && (alert->matches || is_stale(alert)))
		return;
	struct suspect witness = find_witness(db, arena, alert, &wanted->witnesses);
	if (witness.crash) {
		alert->matches = true;
		alert->version = witness.version;
	}
}

static void try_query(struct db *db, struct turn *turn)
{
	struct matching wanted = { 0 };
	struct filter filter;
	for (struct alert *alert = turn->alerts; alert < turn->alerts + turn->count; alert++) {
		counter_add(&wanted.crashes, (uint64_t)alert->crash,
			    !counter_get(&wanted.crashes, (uint64_t)alert->crash));
		counter_add(&wanted.groups, (uint64_t)alert->group,
			    !counter_get(&wanted.groups, (uint64_t)alert->group));
	}
	webhook_filter(db, &turn->webhook, &turn->arena, &filter);
	filter_scan_all(&filter, note_hit, &wanted);
	filter_deinit(&filter);
	for (struct alert *alert = turn->alerts; alert < turn->alerts + turn->count; alert++)
		judge(db, &turn->arena, alert, &wanted);
	if (wanted.groups.failed || wanted.crashes.failed || wanted.witnesses.failed)
		db_fail_for_memory(db);
	counter_deinit(&wanted.groups);
	counter_deinit(&wanted.crashes);
	counter_deinit(&wanted.witnesses);
}

static void examine(struct db *db, void *context)
{
	struct turn *turn = context;
	int64_t number =
		db_int(db, "SELECT min(webhook) FROM alerts WHERE stirs > 0 AND webhook > $1",
		       sql_int(turn->after));
	if (!webhook_read(db, number, &turn->arena, &turn->webhook))
		return;
	read_alerts(db, turn);
	if (turn->count > 0 && *turn->webhook.query)
		try_query(db, turn);
}

static void announce(struct db *db, struct turn *turn, const struct alert *alert)
{
	struct news news = {
		.event = alert->crash ? EVENT_REGRESSION : EVENT_NEW,
		.time = alert->raised,
		.version = alert->version,
	};
	// Meanwhile somebody may have dealt with it, or merged it into a group that is known.
	if (group_read(db, alert->group, &turn->arena, &news.group) &&
	    strcmp(news.group.status, "open") == 0 &&
	    (alert->crash || news.group.number == alert->group))
		outbox_add(db, turn->store, &turn->webhook, &news);
}

static void conclude(struct db *db, void *context)
{
	struct turn *turn = context;
	for (size_t i = turn->count; i-- > 0;) {
		const struct alert *alert = &turn->alerts[i];
		struct value number = sql_int(alert->number);
		if (!alert->matches && !is_stale(alert))
			db_run(db, "UPDATE alerts SET stirs = stirs - $2 WHERE number = $1", number,
			       sql_int(alert->stirs));
		else if (db_change(db, "DELETE FROM alerts WHERE number = $1", number) &&
			 alert->matches)
			announce(db, turn, alert);
	}
}

static bool take_turn(struct turn *turn, struct error *err)
{
	if (!catalog_read(turn->store->catalog, examine, turn, err)) {
		if (err->code != ERR_INVALID)
			return false;
		log_warning("webhook %" PRId64 " matches nothing: %s", turn->webhook.number,
			    err->message);
	}
	return turn->count == 0 ||
	       catalog_write_unsynced(turn->store->catalog, conclude, turn, err);
}

struct round {
	const struct job *job;
	int64_t rest; // 0 if there was nothing to do
};

// A regression is tried at least once, however long the server was down.
static void expire(struct db *db, void *unused)
{
	(void)unused;
	db_run(db, "DELETE FROM alerts WHERE raised < $1 AND (crash IS NULL OR stirs = 0)",
	       sql_int(clock_now() - ALERT_LIFETIME));
}

// The job stays queued through its rest, so that the next crash does not bring it forward.
static void end_round(struct db *db, void *context)
{
	const struct round *round = context;
	if (round->rest || db_int(db, "SELECT 1 FROM alerts WHERE stirs > 0 LIMIT 1"))
		queue_postpone(db, round->job, clock_now() + (round->rest ?: HOLD_POLL));
	else
		queue_finish(db, round->job);
}

enum outcome alert_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	struct round round = { .job = job };
	int64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID), after = 0;
	bool ok = catalog_write_unsynced(store->catalog, expire, NULL, err);
	while (ok) {
		struct turn turn = { .store = store, .after = after };
		ok = take_turn(&turn, err);
		arena_deinit(&turn.arena);
		if (turn.count > 0)
			round.rest = MIN_REST +
				     REST_FACTOR * (clock_read(CLOCK_THREAD_CPUTIME_ID) - started);
		after = turn.webhook.number;
		if (!after)
			break;
	}
	ok = ok && catalog_write_unsynced(store->catalog, end_round, &round, err);
	lane_expect_job(store, LANE_NOTIFY, 0);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}
