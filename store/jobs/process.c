#include "store/jobs/process.h"

#include "base/log.h"
#include "store/clock.h"
#include "store/search/entries.h"
#include "store/search/shapes.h"
#include "store/string_pack.h"
#include "store/watches.h"
#include "unwind/include/engine.h"

#include <inttypes.h>

static void result_destroy(struct result *result)
{
	unwinding_deinit(&result->unwinding);
	placing_deinit(&result->placing);
	free(result);
}

void result_fetch_symbols(struct db *db, struct result *result)
{
	result->has_fetches = fetches_queue(db, &result->store->settings.fetch, result->crash,
					    &result->unwinding.wishes);
}

// Returns false if the crash keeps the report that it has.
static bool replace_report(struct db *db, const struct result *result)
{
	const struct unwinding *unwinding = &result->unwinding;
	int64_t crash = result->crash;
	if (lookups_note_losses(db, crash, unwinding->lookups.items, unwinding->lookups.count))
		return false;
	bool has_changed = true;
	if (result->failure.code)
		has_changed =
			report_save_failure(db, crash, result->failure.message, &unwinding->report);
	else
		report_save(db, crash, &unwinding->report);
	lookups_save(db, crash, unwinding->lookups.items, unwinding->lookups.count);
	return has_changed;
}

void result_save(struct db *db, struct result *result)
{
	struct placing *placing = &result->placing;
	result->is_saved = true;
	if (replace_report(db, result))
		placing_apply(db, placing);
	else
		entry_complete(db, result->crash, placing->traits, placing->annotations);
}

static void end_job(struct db *db, void *context)
{
	struct result *result = context;
	const struct unwinding *unwinding = &result->unwinding;
	result->is_taken = result->is_saved = false;
	if (!queue_holds_lease(db, &result->job))
		return; // the crash has been erased, or another runner has it
	if (!db_is_at(db, unwinding->edition) &&
	    !lookups_are_current(db, unwinding->lookups.items, unwinding->lookups.count)) {
		queue_postpone(db, &result->job, clock_now());
		return;
	}
	result->take(db, result);
	queue_finish(db, &result->job);
	result->is_taken = true;
	if (result->is_saved && result->job.lane == LANE_LIVE)
		db_tell_of_report(db, result->crash,
				  result->is_unreadable ? &result->failure : NULL);
}

static void count_saved(const struct result *result)
{
	struct meters *meters = &result->store->meters;
	if (result->job.lane != LANE_LIVE) {
		meter_tick(meters, METER_REPORT_REDONE);
		return;
	}
	meter_tick(meters, result->placing.was_dropped ? METER_CRASH_DROPPED
			   : result->failure.code      ? METER_CRASH_FAILED
						       : METER_CRASH_PROCESSED);
	if (result->lacks_symbols)
		meter_tick(meters, METER_CRASH_LACKED_SYMBOLS);
	histogram_add(&meters->delay, (clock_now() - result->job.created) * 1000);
}

static void settle_result(void *context, const struct error *err)
{
	struct result *result = context;
	if (!err && result->is_saved) {
		count_saved(result);
		placing_end(&result->placing);
	}
	if (err)
		log_error("cannot save a report, so it will be made again: %s", err->message);
	else if (result->is_saved)
		watches_notify(result->store->watches, result->crash,
			       result->is_unreadable ? &result->failure : NULL);
	// The job is still in the catalog, and its lane knows nothing of one that was handed over.
	if (err)
		lane_give_back(result->store, &result->job, false);
	else if (!result->is_taken)
		lane_expect_job(result->store, result->job.lane, 0);
	if (result->is_handed_over)
		watches_notify_any(result->store->watches);
	if (result->has_fetches)
		lane_expect_job(result->store, LANE_FETCH, 0);
	result_destroy(result);
}

static enum outcome unwind(struct worker *worker, const struct original *original,
			   struct result *result, struct error *err)
{
	result->unwinding.original = original;
	enum outcome outcome = unwinding_run(worker, &result->unwinding, err);
	result->is_unreadable = outcome == OUTCOME_REFUSED;
	return outcome;
}

static enum outcome unwind_stored(struct worker *worker, struct result *result, struct error *err)
{
	struct arena arena = { 0 };
	struct original original = { 0 };
	enum outcome outcome;
	if (original_open(worker->store, result->crash, unspool_reads_attachment, &arena, &original,
			  err))
		outcome = unwind(worker, &original, result, err);
	else
		outcome = err->code == ERR_NOT_FOUND ? OUTCOME_REFUSED : OUTCOME_TROUBLE;
	original_close(&original);
	arena_deinit(&arena);
	return outcome;
}

static enum outcome make_result(struct worker *worker, struct job *job,
				const struct original *original, struct result *result,
				struct error *err)
{
	enum outcome outcome = original ? unwind(worker, original, result, err)
					: unwind_stored(worker, result, err);
	outcome = count_strike(outcome, &job->strikes, err);
	if (outcome == OUTCOME_REFUSED) {
		// A batch counts its failures, and those that it skips.
		if (job->subject == result->crash &&
		    (!result->is_unreadable || job->lane == LANE_REDO))
			log_warning("process job %" PRId64 " failed: %s", job->number,
				    err->message);
		result->failure = *err;
		return OUTCOME_DONE;
	}
	return outcome;
}

static bool tell_of_a_lack(struct bytes traits)
{
	for (const char *key; (key = pack_next(&traits)); pack_next(&traits))
		if (strcmp(key, LACKS) == 0)
			return true;
	return false;
}

// The handover may be NULL.
static enum outcome process(struct worker *worker, struct job *job, int64_t crash,
			    const struct handover *handover, result_taker *take, struct error *err)
{
	const struct original *original =
		handover && handover->has_original ? &handover->original : NULL;
	struct result *result = calloc(1, sizeof *result);
	if (!result) {
		error_no_memory(err);
		return OUTCOME_TROUBLE;
	}
	result->crash = crash;
	result->take = take;
	result->is_handed_over = handover != NULL;
	result->unwinding.is_for_storing = true;
	result->unwinding.is_a_use = job->lane == LANE_LIVE;
	int64_t start = histogram_clock();
	enum outcome outcome = make_result(worker, job, original, result, err);
	if (job->lane == LANE_LIVE && outcome != OUTCOME_AGAIN)
		histogram_add(&worker->store->meters.processing, histogram_clock() - start);
	result->placing = (struct placing){ .store = worker->store,
					    .crash = crash,
					    .may_leave_blobs = !original };
	if (outcome == OUTCOME_DONE && !placing_begin(&result->placing, err))
		outcome = OUTCOME_TROUBLE;
	if (outcome != OUTCOME_DONE) {
		result_destroy(result);
		return outcome;
	}
	result->store = worker->store;
	result->job = *job;
	if (!result->failure.code) {
		const struct report *report = &result->unwinding.report;
		result->placing.annotation_keys = report->annotation_keys;
		result->placing.traits = report->traits;
		result->placing.annotations = report->annotations;
		result->lacks_symbols = tell_of_a_lack(report->traits);
	}
	if (result->placing.may_leave_blobs) {
		settle_result(result, catalog_write(worker->store->catalog, end_job, result, err)
					      ? NULL
					      : err);
		return OUTCOME_DONE;
	}
	// Not durable: if a power cut takes the report, it brings back the job.
	result->change =
		(struct change){ .apply = end_job, .settled = settle_result, .context = result };
	catalog_submit(worker->store->catalog, &result->change);
	return OUTCOME_DONE;
}

enum outcome process_crash(struct worker *worker, struct job *job, int64_t crash,
			   result_taker *take, struct error *err)
{
	return process(worker, job, crash, NULL, take, err);
}

static void take_result(struct db *db, struct result *result)
{
	result_fetch_symbols(db, result);
	result_save(db, result);
}

enum outcome process_job(struct worker *worker, struct job *job, struct error *err)
{
	return process_crash(worker, job, job->subject, take_result, err);
}

enum outcome process_handover(struct worker *worker, struct handover *handover, struct error *err)
{
	return process(worker, &handover->job, handover->job.subject, handover, take_result, err);
}
