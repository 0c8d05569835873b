// For dumps and for reports, a cursor passes each crash once, the oldest first, when it is too old
// or the total is too large. A crash that is among the latest of its group is spared, and
// listed. That short list is gone round and round, since later crashes take the place of those on
// it.
#include "store/jobs/retention.h"

#include "store/clock.h"
#include "store/dump_total.h"
#include "store/erasure.h"
#include "store/jobs/removal.h"
#include "store/search/entries.h"
#include "store/symbol_use.h"

// Few enough that crashes which share the commit are not kept waiting.
#define STEP 128
#define SCAN_STEP 4096
#define LONGEST_REST (60 * SECOND)
#define REST_WITH_SIZE_LIMIT (2 * SECOND)

// The numbers are stored.
enum holding {
	DUMPS = 0,
	REPORTS = 1,
};

struct step {
	const struct retention_settings *settings;
	const struct job *job;
	struct erasure erasure;
	bool has_more;
};

struct pass {
	struct db *db;
	struct step *step;
	enum holding holding;
	int64_t now, age; // the second is 0 for no limit
	int64_t excess;	  // bytes
};

struct candidate_crash {
	int64_t number, received, crashed_at, group, size;
	bool is_queued;
};

#define CANDIDATE_COLUMNS "number, received, crashed_at, group_number, size, state = 'queued'"

static size_t read_candidates(struct rows rows, struct candidate_crash crashes[STEP])
{
	size_t count = 0;
	while (count < STEP && rows_next(&rows))
		crashes[count++] = (struct candidate_crash){
			column_int(&rows, 0), column_int(&rows, 1), column_int(&rows, 2),
			column_int(&rows, 3), column_int(&rows, 4), column_int(&rows, 5),
		};
	return count;
}

static bool is_due(const struct pass *pass, const struct candidate_crash *crash)
{
	return pass->excess > 0 || (pass->age && crash->received < pass->now - pass->age);
}

static bool may_expire(const struct pass *pass, const struct candidate_crash *crash)
{
	int64_t samples = pass->step->settings->samples;
	return is_due(pass, crash) && !crash->is_queued &&
	       (samples == 0 || db_int(pass->db,
				       "SELECT 1 FROM crashes WHERE group_number = $1"
				       " AND (crashed_at, number) > ($2, $3) LIMIT 1 OFFSET $4",
				       sql_int(crash->group), sql_int(crash->crashed_at),
				       sql_int(crash->number), sql_int(samples - 1)));
}

static void expire(struct pass *pass, const struct candidate_crash *crash)
{
	struct erasure *erasure = &pass->step->erasure;
	int64_t dump_size = dump_expire(pass->db, crash->number, erasure);
	if (pass->holding == REPORTS)
		crash_expire(pass->db, crash->number, erasure);
	else
		entry_forget_needs(pass->db, crash->number);
	pass->excess -= pass->holding == DUMPS ? dump_size : crash->size - dump_size;
}

static void review_spared(struct pass *pass)
{
	struct db *db = pass->db;
	struct value holding = sql_int(pass->holding);
	struct candidate_crash crashes[STEP];
	size_t count =
		read_candidates(db_query(db,
					 "SELECT " CANDIDATE_COLUMNS
					 " FROM spared_crashes JOIN crashes ON number = crash"
					 " WHERE holding = $1 AND crash >"
					 " (SELECT reviewed FROM retention WHERE holding = $1) "
					 "ORDER BY crash LIMIT $2",
					 holding, sql_int(STEP)),
				crashes);
	for (const struct candidate_crash *crash = crashes; crash < crashes + count; crash++) {
		if (!may_expire(pass, crash))
			continue;
		db_run(db, "DELETE FROM spared_crashes WHERE crash = $1 AND holding = $2",
		       sql_int(crash->number), holding);
		expire(pass, crash);
		pass->step->has_more = true;
	}
	db_run(db, "UPDATE retention SET reviewed = $2 WHERE holding = $1", holding,
	       sql_int(count == STEP ? crashes[STEP - 1].number : 0));
}

static void expire_or_spare(struct pass *pass, const struct candidate_crash *crash)
{
	if (may_expire(pass, crash))
		expire(pass, crash);
	else
		db_run(pass->db,
		       "INSERT INTO spared_crashes VALUES ($1, $2) ON CONFLICT DO NOTHING",
		       sql_int(crash->number), sql_int(pass->holding));
}

// An import keeps its dates, so it may land behind the cursor. Returns whether that was all of
// them.
static bool catch_latecomers(struct pass *pass)
{
	struct db *db = pass->db;
	struct value holding = sql_int(pass->holding);
	int64_t last = db_int(db, "SELECT max(number) FROM crashes");
	int64_t seen = db_int(db, "SELECT seen FROM retention WHERE holding = $1", holding);
	if (seen >= last)
		return true;
	int64_t end = earliest(last, seen + SCAN_STEP);
	struct candidate_crash crashes[STEP];
	size_t count =
		read_candidates(db_query(db,
					 "SELECT " CANDIDATE_COLUMNS
					 " FROM crashes WHERE number > $2 AND number <= $3"
					 " AND +received < (SELECT passed_received FROM "
					 "retention WHERE holding = $1)"
					 " ORDER BY number LIMIT $4",
					 holding, sql_int(seen), sql_int(end), sql_int(STEP)),
				crashes);
	for (size_t i = 0; i < count; i++)
		expire_or_spare(pass, &crashes[i]);
	seen = count == STEP ? crashes[STEP - 1].number : end;
	db_run(db, "UPDATE retention SET seen = $2 WHERE holding = $1", holding, sql_int(seen));
	return seen == last;
}

// Returns whether it has come to a crash that is not due, or to the end.
static bool advance(struct pass *pass)
{
	struct db *db = pass->db;
	struct value holding = sql_int(pass->holding);
	struct candidate_crash crashes[STEP], *crash = crashes;
	size_t count = read_candidates(
		db_query(db,
			 "SELECT " CANDIDATE_COLUMNS " FROM crashes WHERE (received, number) >"
			 " (SELECT passed_received, passed_crash FROM retention WHERE holding = $1)"
			 " ORDER BY received, number LIMIT $2",
			 holding, sql_int(STEP)),
		crashes);
	for (; crash < crashes + count && is_due(pass, crash); crash++)
		expire_or_spare(pass, crash);
	if (crash > crashes)
		db_run(db,
		       "UPDATE retention SET passed_received = $2, passed_crash = $3 WHERE holding "
		       "= $1",
		       holding, sql_int(crash[-1].received), sql_int(crash[-1].number));
	return crash < crashes + STEP;
}

// A group's size is that of its dumps and its reports together.
static int64_t size_of(struct db *db, enum holding holding)
{
	int64_t dumps = dump_total(db);
	return holding == DUMPS ? dumps : db_int(db, "SELECT sum(size) FROM crash_groups") - dumps;
}

static bool is_set(struct retention_limit limit)
{
	return limit.age || limit.size;
}

static void enforce(struct db *db, struct step *step, enum holding holding,
		    struct retention_limit limit)
{
	if (!is_set(limit))
		return;
	struct pass pass = {
		.db = db,
		.step = step,
		.holding = holding,
		.now = clock_now(),
		.age = limit.age,
		.excess = limit.size ? size_of(db, holding) - limit.size : 0,
	};
	review_spared(&pass);
	step->has_more |= !catch_latecomers(&pass) || !advance(&pass);
}

static bool expires_anything(const struct retention_settings *settings)
{
	return is_set(settings->dumps) || is_set(settings->reports) || settings->symbols_age;
}

static bool limits_size(const struct retention_settings *settings)
{
	return settings->dumps.size || settings->reports.size;
}

static void expire_crashes(struct db *db, void *context)
{
	struct step *step = context;
	erasure_deinit(&step->erasure);
	step->has_more = !dump_total_catch_up(db);
	if (entries_are_partial(db))
		return; // without its dump, such a crash could never be found, nor deleted on
			// request
	if (step->has_more && limits_size(step->settings))
		return;
	enforce(db, step, REPORTS, step->settings->reports);
	enforce(db, step, DUMPS, step->settings->dumps);
}

// Nothing outstays its age by much more than a tenth.
static int64_t rest_time(const struct retention_settings *settings)
{
	const int64_t ages[] = { settings->dumps.age, settings->reports.age,
				 settings->symbols_age };
	int64_t rest = limits_size(settings) ? REST_WITH_SIZE_LIMIT : LONGEST_REST;
	for (size_t i = 0; i < COUNT_OF(ages); i++)
		if (ages[i])
			rest = earliest(rest, ages[i] / 10);
	return rest;
}

static void postpone(struct db *db, void *context)
{
	const struct step *step = context;
	if (step->has_more)
		queue_postpone(db, step->job, clock_now());
	else if (expires_anything(step->settings))
		queue_postpone(db, step->job, clock_now() + rest_time(step->settings));
	else
		queue_finish(db, step->job);
}

static bool take_step(struct store *store, struct step *step, struct error *err)
{
	int64_t age = step->settings->symbols_age;
	bool has_more_symbols = false;
	if ((age && !symbols_expire_next(store, clock_now() - age, &has_more_symbols, err)) ||
	    !catalog_write_unsynced(store->catalog, expire_crashes, step, err))
		return false;
	step->has_more |= has_more_symbols;
	// Rows must be gone for good before their blobs go, and one sync covers earlier commits.
	if (step->erasure.blobs.count == 0)
		return catalog_write_unsynced(store->catalog, postpone, step, err);
	if (!catalog_write(store->catalog, postpone, step, err))
		return false;
	erasure_finish(store, &step->erasure);
	return true;
}

enum outcome retention_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	struct step step = { .settings = &store->settings.retention, .job = job };
	bool ok = take_step(store, &step, err);
	erasure_deinit(&step.erasure);
	store->expiring_since = step.has_more ? store->expiring_since ?: clock_now() : 0;
	lane_expect_job(store, LANE_UPKEEP, 0);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}

bool retention_is_called_off(struct db *db, const struct retention_settings *settings)
{
	return expires_anything(settings) &&
	       !db_int(db, "SELECT 1 FROM jobs WHERE kind = $1", sql_text(JOB_RETAIN));
}

static void schedule(struct db *db, void *context)
{
	const struct retention_settings *settings = context;
	modules_set_expiry(db, settings->symbols_age);
	queue_cancel(db, JOB_RETAIN, 0);
	if (expires_anything(settings) || !dump_total_is_whole(db))
		queue_add(db, LANE_UPKEEP, JOB_RETAIN, 0);
}

bool retention_begin(struct store *store, struct error *err)
{
	return catalog_write_unsynced(store->catalog, schedule, &store->settings.retention, err);
}
