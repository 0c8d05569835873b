#include "store/jobs/deliver.h"

#include "base/log.h"
#include "store/clock.h"
#include "store/jobs/notify.h"
#include "store/uuid.h"
#include "store/webhooks/outbox.h"

#include <inttypes.h>

struct delivery {
	int64_t webhook;
	struct arena *arena;
	struct posting *posting;
	bool is_due;
};

static void take(struct db *db, void *context)
{
	struct delivery *delivery = context;
	delivery->is_due = outbox_take(db, delivery->webhook, delivery->arena, delivery->posting);
}

static void settle(struct db *db, void *context)
{
	const struct delivery *delivery = context;
	outbox_settle(db, delivery->webhook, delivery->posting);
}

static bool deliver(struct worker *worker, struct delivery *delivery, struct error *err)
{
	struct posting *posting = delivery->posting;
	post_message(posting, worker->cancel_fd);
	meter_tick(&worker->store->meters,
		   posting->is_delivered ? METER_MESSAGE_DELIVERED : METER_MESSAGE_FAILED);
	if (!posting->is_delivered && !posting->was_interrupted)
		log_warning("webhook %" PRId64 " did not take a message: %s", delivery->webhook,
			    posting->result);
	return catalog_write_unsynced(worker->store->catalog, settle, delivery, err);
}

enum outcome deliver_job(struct worker *worker, struct job *job, struct error *err)
{
	struct arena arena = { 0 };
	struct posting posting = { 0 };
	struct delivery delivery = { job->subject, &arena, .posting = &posting };
	bool ok = catalog_write_unsynced(worker->store->catalog, take, &delivery, err) &&
		  (!delivery.is_due || deliver(worker, &delivery, err));
	arena_deinit(&arena);
	if (ok && !posting.was_interrupted)
		lane_expect_job(worker->store, LANE_NOTIFY, 0);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}

struct trial_reading {
	const struct trial *trial;
	struct webhook webhook;
};

static void read_webhook(struct db *db, void *context)
{
	struct trial_reading *reading = context;
	webhook_require(db, reading->trial->webhook, reading->trial->arena, &reading->webhook);
}

static enum outcome run_trial(struct worker *worker, void *context, struct error *err)
{
	struct trial *trial = context;
	struct trial_reading reading = { .trial = trial };
	if (!catalog_read(worker->store->catalog, read_webhook, &reading, err))
		return OUTCOME_REFUSED;
	struct buffer body = { 0 };
	message_write(&body, worker->store, &reading.webhook,
		      &(struct news){ .event = EVENT_TEST, .time = clock_now() });
	struct uuid id = uuid_random();
	trial->posting = (struct posting){
		.id = id.text,
		.url = reading.webhook.url,
		.secret = reading.webhook.secret,
		.body = buffer_bytes(&body),
	};
	struct delivery delivery = { trial->webhook, .posting = &trial->posting };
	bool ok = (!body.failed || error_no_memory(err)) && deliver(worker, &delivery, err);
	buffer_deinit(&body);
	lane_expect_job(worker->store, LANE_NOTIFY, 0);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}

void trial_start(struct store *store, struct trial *trial, struct completion *completion)
{
	trial->task = (struct task){ .run = run_trial, .context = trial, .completion = completion };
	lane_add_task(store, LANE_NOTIFY, &trial->task);
}
