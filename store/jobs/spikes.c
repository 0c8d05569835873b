// Sets each webhook's latest window against those before it. The job is queued by a new crash, so
// a quiet server does not poll.
#include "base/log.h"
#include "store/jobs/notify.h"
#include "store/webhooks/alerts.h"
#include "store/webhooks/outbox.h"

#include <inttypes.h>

#define BASELINE_WINDOWS 24

// One webhook's turn. Its times are Unix seconds, as search has them.
struct turn {
	struct store *store;
	int64_t after; // the number of the webhook whose turn came before
	struct arena arena;
	struct webhook webhook; // zeroed when all have had theirs

	struct period baseline, window;
	int64_t first;				       // when the product began to report
	struct counter ignored, imported, before, now; // by group
	struct news news;			       // zeroed if there is no spike
};

// Crashes that are only counted are taken to be spread evenly over their time.
static int64_t share_in(const struct hit *hit, struct period period)
{
	int64_t overlap = earliest(hit->last + 1, period.until) - latest(hit->first, period.since);
	return overlap > 0 ? hit->count * overlap / (hit->last + 1 - hit->first) : 0;
}

static bool count_hit(void *context, const struct hit *hit)
{
	struct turn *turn = context;
	if (!hit->group || counter_get(&turn->ignored, hit->group))
		return true;
	turn->first = earliest(turn->first, hit->first);
	counter_add(&turn->before, hit->group, share_in(hit, turn->baseline));
	// Those that are only counted come last, and do not say whether they were imported.
	if (hit->is_imported)
		counter_add(&turn->imported, hit->group, share_in(hit, turn->window));
	else if (hit->crash || !counter_get(&turn->imported, hit->group))
		counter_add(&turn->now, hit->group, share_in(hit, turn->window));
	return true;
}

// If the product was reporting before, the quiet was real, and a ramp is not its own baseline.
static void look_further_back(struct db *db, struct turn *turn)
{
	struct counted busiest = { 0 };
	counter_each(group, &turn->now)
		if (group->count > busiest.count)
			busiest = *group;
	int64_t first =
		db_int(db,
		       "SELECT min(first_received) FROM versions"
		       " WHERE product = (SELECT product FROM crash_groups WHERE number = $1)",
		       sql_int((int64_t)busiest.key));
	if (first)
		turn->first = earliest(turn->first, first / SECOND);
}

static void count(struct db *db, struct turn *turn)
{
	int64_t length = turn->webhook.spike.window, end = clock_now() / SECOND + 1;
	turn->window = (struct period){ end - length, end };
	turn->baseline = (struct period){ end - (BASELINE_WINDOWS + 1) * length, end - length };
	turn->first = turn->window.since;
	groups_find_ignored(db, &turn->ignored);
	struct rows rows = db_query(
		db, "SELECT number FROM crash_groups WHERE signature = $1 AND merged_into IS NULL",
		sql_text(GROUP_UNREADABLE));
	while (rows_next(&rows))
		counter_add(&turn->ignored, (uint64_t)column_int(&rows, 0), 1);
	struct filter filter;
	webhook_filter(db, &turn->webhook, &turn->arena, &filter);
	filter.period = (struct period){ turn->baseline.since, end };
	filter_scan_all(&filter, count_hit, turn);
	filter_deinit(&filter);
	look_further_back(db, turn);
}

static void judge(struct turn *turn)
{
	const struct spike_rule *rule = &turn->webhook.spike;
	// A product that began to report two hours ago has not had a quiet day.
	int64_t span = turn->baseline.until - latest(turn->first, turn->baseline.since);
	double windows = (double)latest(span, rule->window) / (double)rule->window;
	double usual = 0, greatest_rise = 0;
	struct news news = { .event = EVENT_SPIKE, .time = clock_now() };
	counter_each(group, &turn->now) {
		double group_usual = (double)counter_get(&turn->before, group->key) / windows;
		news.crashes += group->count;
		if ((double)group->count - group_usual > greatest_rise) {
			greatest_rise = (double)group->count - group_usual;
			news.group.number = (int64_t)group->key;
		}
	}
	counter_each(group, &turn->before)
		usual += (double)group->count / windows;
	news.usual_crashes = (int64_t)(usual + 0.5);
	if (news.crashes >= rule->minimum && (double)news.crashes >= (double)rule->factor * usual)
		turn->news = news;
}

static void examine(struct db *db, void *context)
{
	struct turn *turn = context;
	int64_t number = db_int(
		db, "SELECT min(number) FROM webhooks WHERE number > $1 AND events & $2 <> 0",
		sql_int(turn->after), sql_int(EVENT_SPIKE));
	if (!webhook_read(db, number, &turn->arena, &turn->webhook))
		return;
	count(db, turn);
	if (!turn->ignored.failed && !turn->imported.failed && !turn->before.failed &&
	    !turn->now.failed)
		judge(turn);
}

// An episode lasts until a whole window has passed without a spike.
static void announce(struct db *db, void *context)
{
	struct turn *turn = context;
	struct news news = turn->news;
	struct value number = sql_int(turn->webhook.number);
	bool is_new = db_int(db, "SELECT spiked < $2 FROM webhooks WHERE number = $1", number,
			     sql_int(news.time - turn->webhook.spike.window * SECOND));
	db_run(db, "UPDATE webhooks SET spiked = $2 WHERE number = $1", number, sql_int(news.time));
	if (is_new && group_read(db, news.group.number, &turn->arena, &news.group))
		outbox_add(db, turn->store, &turn->webhook, &news);
}

static bool take_turn(struct turn *turn, struct error *err)
{
	struct catalog *catalog = turn->store->catalog;
	bool ok = catalog_read(catalog, examine, turn, err) &&
		  (!turn->news.event || catalog_write_unsynced(catalog, announce, turn, err));
	counter_deinit(&turn->ignored);
	counter_deinit(&turn->imported);
	counter_deinit(&turn->before);
	counter_deinit(&turn->now);
	arena_deinit(&turn->arena);
	return ok;
}

// The look is a job of its own, so that it outlasts a kill, while a crash which it is too early to
// see queues another wait.
static void end_wait(struct db *db, void *job)
{
	queue_finish(db, job);
	queue_restart(db, LANE_NOTIFY, JOB_SPIKES, SPIKES_LOOK);
}

struct look {
	const struct job *job;
	bool is_held;
};

static void begin_look(struct db *db, void *context)
{
	struct look *look = context;
	look->is_held = clock_now() < look->job->created + MAX_HOLD && regrouping_is_pending(db);
}

static void end_look(struct db *db, void *context)
{
	const struct look *look = context;
	if (look->is_held)
		queue_postpone(db, look->job, clock_now() + HOLD_POLL);
	else
		queue_finish(db, look->job);
}

static bool take_look(struct store *store, const struct job *job, struct error *err)
{
	struct look look = { .job = job };
	if (!catalog_read(store->catalog, begin_look, &look, err))
		return false;
	for (int64_t after = 0; !look.is_held;) {
		struct turn turn = { .store = store, .after = after };
		if (!take_turn(&turn, err))
			log_warning("cannot look for a spike for webhook %" PRId64 ": %s",
				    turn.webhook.number, err->message);
		after = turn.webhook.number;
		if (!after)
			break;
	}
	return catalog_write_unsynced(store->catalog, end_look, &look, err);
}

enum outcome spikes_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	bool ok = job->subject == SPIKES_LOOK
			  ? take_look(store, job, err)
			  : catalog_write_unsynced(store->catalog, end_wait, job, err);
	lane_expect_job(store, LANE_NOTIFY, 0);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}
