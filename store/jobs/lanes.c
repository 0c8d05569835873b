#include "store/jobs/lanes.h"

#include "base/log.h"
#include "base/shortage.h"
#include "base/vector.h"
#include "store/clock.h"
#include "store/jobs/assemble.h"
#include "store/jobs/batch.h"
#include "store/jobs/expiry.h"
#include "store/jobs/fetch.h"
#include "store/jobs/notify.h"
#include "store/jobs/process.h"
#include "store/jobs/reindex.h"
#include "store/jobs/retention.h"
#include "store/jobs/sweep.h"
#include "store/jobs/upgrade.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_CLAIM 32
#define MAX_HANDOVERS 256
#define RESERVED_SETBACKS (2 * MAX_HANDOVERS) // as lack of memory is one cause of them
#define MAX_HANDOVER_SIZE (16 * MIB)	      // of them all
#define HANDOVERS_PER_RUNNER 16		      // enough to keep it busy through a commit
#define INDEX_MEMORY_FACTOR 4
#define INDEX_TIME_FACTOR 30
#define BACKGROUND_NICENESS 10
#define WORKER_IDLE_TIME (10 * SECOND)
#define LEASE_SLACK (30 * SECOND)
#define CONTESTED_DELAY 10
#define MIN_RETRY_DELAY 50
#define MAX_RETRY_DELAY (30 * SECOND)
#define TASK_RETRY_TIME (60 * SECOND)

struct runner {
	struct lane *lane;
	pthread_t thread;
	struct worker worker;
	int64_t job_number, task_created; // of what it is running, or 0; under the lane's lock
};

// A job that is still leased, and is to be claimed again at `due`.
struct setback {
	struct job job;
	int64_t due;
};

struct claim {
	struct lane *lane;
	struct setback setbacks[MAX_CLAIM]; // to be written down first
	size_t setback_count;
	struct job jobs[MAX_CLAIM];
	size_t count, taken;
	int64_t next_due;
};

struct lane {
	struct store *store;
	enum lane_id id;
	struct worker_limits limits;
	size_t claim_size;
	int64_t started;
	int cancel_fd;
	struct runner *runners;
	size_t runner_count;

	pthread_mutex_t lock; // over the rest
	pthread_cond_t changed;
	TAILQ_HEAD(, task) tasks;
	struct claim claimed; // shared, so that a slow job holds up no other
	int64_t next_due;     // of the jobs that are not claimed
	VECTOR(struct setback) setbacks;
	int64_t failing_since; // 0 unless the last claim failed
	STAILQ_HEAD(, handover) handovers;
	size_t handover_count, handover_size;
	bool claiming, jobs_turn, queues_turn, stopping;
};

static const struct {
	const char *kind;
	job_function *run;
} job_kinds[] = {
	{ JOB_PROCESS, process_job },
	{ JOB_INDEX, index_job },
	{ JOB_SWEEP, sweep_job },
	{ JOB_FETCH, fetch_job },
	{ JOB_ALERT, alert_job },
	{ JOB_DELIVER, deliver_job },
	{ JOB_SPIKES, spikes_job },
	{ JOB_BATCH, batch_job },
	{ JOB_REPROCESS, reprocess_job },
	{ JOB_RETAIN, retention_job },
	{ JOB_ASSEMBLE, assemble_job },
	{ JOB_EXPIRE_UPLOADS, expire_uploads_job },
	{ JOB_UPGRADE_MODULE, upgrade_module_job },
	{ JOB_UPGRADE_CRASHES, upgrade_crashes_job },
};

static void enqueue(struct lane *lane, struct task *task)
{
	pthread_mutex_lock(&lane->lock);
	TAILQ_INSERT_TAIL(&lane->tasks, task, link);
	pthread_mutex_unlock(&lane->lock);
	pthread_cond_signal(&lane->changed);
}

void lane_add_task(struct store *store, enum lane_id id, struct task *task)
{
	if (shortage_in_thread()) { // so the task may lack some of what it was meant to hold
		error_no_memory(&task->completion->err);
		complete(task->completion);
		return;
	}
	task->deadline = clock_now() + TASK_RETRY_TIME;
	enqueue(&store->lanes[id], task);
}

void lane_expect_job(struct store *store, enum lane_id id, int64_t due)
{
	struct lane *lane = &store->lanes[id];
	pthread_mutex_lock(&lane->lock);
	if (due < lane->next_due) {
		lane->next_due = due;
		pthread_cond_signal(&lane->changed);
	}
	pthread_mutex_unlock(&lane->lock);
}

// The longer something has waited, the longer it waits.
static int64_t retry_time(int64_t since)
{
	int64_t now = clock_now(), waited = now > since ? now - since : 0;
	return now + earliest(MIN_RETRY_DELAY + waited / 4, MAX_RETRY_DELAY);
}

// With the lock held. The next claim writes it down, and is tried until the catalog takes it: or a
// disk that failed for a moment would leave the job leased for up to half an hour.
static void set_back(struct lane *lane, const struct job *job, int64_t due)
{
	bool is_noted = vector_offer(&lane->setbacks, (struct setback){ *job, due });
	lane->next_due = earliest(lane->next_due, is_noted ? 0 : job->lease_end);
}

void lane_give_back(struct store *store, const struct job *job, bool is_at_once)
{
	struct lane *lane = &store->lanes[job->lane];
	pthread_mutex_lock(&lane->lock);
	// Time with no server running says nothing of how long its obstacle will last.
	set_back(lane, job, retry_time(is_at_once ? NEVER : latest(job->created, lane->started)));
	pthread_mutex_unlock(&lane->lock);
	pthread_cond_signal(&lane->changed);
}

static int64_t lease_from_now(const struct lane *lane)
{
	return clock_now() + lane->limits.timeout + LEASE_SLACK;
}

int64_t lane_lease_for_handover(struct store *store)
{
	struct lane *lane = &store->lanes[LANE_LIVE];
	pthread_mutex_lock(&lane->lock);
	bool has_room = lane->handover_count < MAX_HANDOVERS;
	pthread_mutex_unlock(&lane->lock);
	return has_room ? lease_from_now(lane) : 0;
}

bool lane_hand_over(struct store *store, struct filing *filing)
{
	struct lane *lane = &store->lanes[LANE_LIVE];
	pthread_mutex_lock(&lane->lock);
	struct handover *handover =
		handover_create(filing, MAX_HANDOVER_SIZE - lane->handover_size);
	if (handover) {
		STAILQ_INSERT_TAIL(&lane->handovers, handover, link);
		lane->handover_count++;
		lane->handover_size += handover->size;
	} else {
		set_back(lane, &filing->job, clock_now());
	}
	bool keeps_up = lane->handover_count <= HANDOVERS_PER_RUNNER * lane->runner_count;
	pthread_mutex_unlock(&lane->lock);
	pthread_cond_signal(&lane->changed);
	return keeps_up;
}

static struct handover *take_handover(struct lane *lane)
{
	struct handover *handover = STAILQ_FIRST(&lane->handovers);
	STAILQ_REMOVE_HEAD(&lane->handovers, link);
	lane->handover_count--;
	lane->handover_size -= handover->size;
	return handover;
}

static int64_t creation_of(const struct task *task)
{
	return task->deadline - TASK_RETRY_TIME;
}

struct lane_activity lane_activity(struct store *store, enum lane_id id)
{
	struct lane *lane = &store->lanes[id];
	struct lane_activity activity = { 0 };
	pthread_mutex_lock(&lane->lock);
	for (struct task *task = TAILQ_FIRST(&lane->tasks); task; task = TAILQ_NEXT(task, link))
		backlog_add(&activity.tasks, 1, creation_of(task));
	for (size_t i = 0; i < lane->runner_count && i < HEAVY_RUNNERS; i++) {
		const struct runner *runner = &lane->runners[i];
		activity.jobs[i] = runner->job_number;
		backlog_add(&activity.tasks, runner->task_created != 0, runner->task_created);
	}
	pthread_mutex_unlock(&lane->lock);
	return activity;
}

static void run_task(struct runner *runner, struct task *task)
{
	struct error err = { 0 };
	enum outcome outcome = task->run(&runner->worker, task->context, &err);
	if (shortage_in_thread()) {
		error_no_memory(&err);
		outcome = OUTCOME_TROUBLE;
	}
	if (outcome == OUTCOME_LOST)
		log_warning("a request's file could not be read: %s", err.message);
	outcome = count_strike(outcome, &task->strikes, &err);
	if (outcome == OUTCOME_LOST || (outcome == OUTCOME_AGAIN && clock_now() < task->deadline)) {
		task->due = retry_time(creation_of(task));
		enqueue(runner->lane, task);
		return;
	}
	if (outcome == OUTCOME_AGAIN)
		error_set(&err, ERR_IO, "an index that this needs is being rebuilt");
	if (outcome == OUTCOME_TROUBLE)
		err.code = ERR_IO;
	if (outcome != OUTCOME_DONE)
		task->completion->err = err;
	complete(task->completion);
}

static enum outcome dispatch(struct worker *worker, struct job *job, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(job_kinds); i++)
		if (strcmp(job->kind, job_kinds[i].kind) == 0)
			return job_kinds[i].run(worker, job, err);
	error_set(err, ERR_UNSUPPORTED, "this build has no such job");
	return OUTCOME_TROUBLE;
}

// The handover is the job's, or NULL.
static void run_job(struct runner *runner, struct job *job, struct handover *handover)
{
	struct lane *lane = runner->lane;
	struct error err = { 0 };
	enum outcome outcome = OUTCOME_AGAIN; // if it waited so long that its lease might run out
	if (clock_now() + lane->limits.timeout <= job->lease_end)
		outcome = handover ? process_handover(&runner->worker, handover, &err)
				   : dispatch(&runner->worker, job, &err);
	if (outcome == OUTCOME_DONE)
		return;
	if (outcome != OUTCOME_AGAIN)
		log_warning("%s job %" PRId64 " will be tried again: %s", job->kind, job->number,
			    err.message);
	lane_give_back(lane->store, job, outcome == OUTCOME_LOST);
}

static void run_handover(struct runner *runner, struct handover *handover)
{
	run_job(runner, &handover->job, handover);
	handover_destroy(handover);
}

static void note_setbacks(struct db *db, void *context)
{
	const struct claim *claim = context;
	for (size_t i = 0; i < claim->setback_count; i++)
		queue_postpone(db, &claim->setbacks[i].job, claim->setbacks[i].due);
}

static void claim_jobs(struct db *db, void *context)
{
	struct claim *claim = context;
	const struct lane *lane = claim->lane;
	claim->count =
		queue_claim(db, lane->id, lease_from_now(lane), claim->jobs, lane->claim_size);
	claim->next_due = queue_next_due(db, lane->id);
	if (claim->count == 0 && db_is_shared(db)) // one that is due is in another node's hands
		claim->next_due = latest(claim->next_due, clock_now() + CONTESTED_DELAY);
}

// Called with the lock held, and lets go of it meanwhile.
static void refill(struct lane *lane)
{
	struct claim claim = { .lane = lane };
	struct error err;
	while (lane->setbacks.count > 0 && claim.setback_count < MAX_CLAIM)
		claim.setbacks[claim.setback_count++] =
			lane->setbacks.items[--lane->setbacks.count];
	bool was_failing = lane->failing_since;
	lane->claiming = true;
	lane->next_due = lane->setbacks.count > 0 ? 0 : NEVER;
	pthread_mutex_unlock(&lane->lock);
	shortage_forget();
	struct catalog *catalog = lane->store->catalog;
	bool ok = (claim.setback_count == 0 ||
		   catalog_write_unsynced(catalog, note_setbacks, &claim, &err)) &&
		  catalog_write_aside(catalog, claim_jobs, &claim, &err);
	if (!ok && !was_failing && err.code != ERR_AWAY) // the catalog tells of that itself
		log_error("cannot claim jobs, and will keep trying: %s", err.message);
	pthread_mutex_lock(&lane->lock);
	if (!ok) {
		for (size_t i = 0; i < claim.setback_count; i++)
			set_back(lane, &claim.setbacks[i].job, claim.setbacks[i].due);
		claim.count = 0;
		claim.next_due = lane->next_due = retry_time(lane->failing_since ?: NEVER);
	}
	lane->failing_since = ok ? 0 : lane->failing_since ?: clock_now();
	lane->claiming = false;
	lane->claimed = claim;
	lane->next_due = earliest(lane->next_due, claim.next_due);
}

// When there will be a job to take or to claim.
static int64_t job_time(const struct lane *lane)
{
	if (lane->claimed.taken < lane->claimed.count)
		return 0;
	return lane->claiming ? NEVER : lane->next_due;
}

// The first task that is due, or else the next to be.
static struct task *next_task(struct lane *lane, int64_t now)
{
	struct task *next = NULL;
	for (struct task *task = TAILQ_FIRST(&lane->tasks); task; task = TAILQ_NEXT(task, link)) {
		if (task->due <= now)
			return task;
		if (!next || task->due < next->due)
			next = task;
	}
	return next;
}

struct work {
	struct task *task;
	struct handover *handover;
	struct job job; // unless its number is 0
};

// Waits for work, but not past `limit`. Returns false when the lane stops.
static bool take_work(struct runner *runner, int64_t limit, struct work *work)
{
	struct lane *lane = runner->lane;
	*work = (struct work){ 0 };
	pthread_mutex_lock(&lane->lock);
	runner->job_number = runner->task_created = 0;
	for (int64_t now; !lane->stopping && (now = clock_now()) < limit;) {
		struct task *task = next_task(lane, now);
		int64_t task_due = task ? task->due : NEVER, job_due = job_time(lane);
		bool has_job = job_due <= now || lane->handover_count > 0;
		if (task && task_due <= now && !(lane->jobs_turn && has_job)) {
			TAILQ_REMOVE(&lane->tasks, task, link);
			work->task = task;
			break;
		}
		if (lane->handover_count > 0 && !(lane->queues_turn && job_due <= now)) {
			work->handover = take_handover(lane);
			break;
		}
		if (lane->claimed.taken < lane->claimed.count) {
			work->job = lane->claimed.jobs[lane->claimed.taken++];
			break;
		}
		if (job_due <= now)
			refill(lane);
		else
			wait_until(&lane->changed, &lane->lock,
				   earliest(limit, earliest(task_due, job_due)));
	}
	runner->job_number = work->job.number;
	runner->task_created = work->task ? creation_of(work->task) : 0;
	lane->jobs_turn = work->task != NULL;
	if (!work->task)
		lane->queues_turn = work->handover != NULL;
	// This runner may be gone for long, so another has to watch over what is left.
	if (!TAILQ_EMPTY(&lane->tasks) || lane->handover_count > 0 || job_time(lane) != NEVER)
		pthread_cond_signal(&lane->changed);
	bool running = !lane->stopping;
	pthread_mutex_unlock(&lane->lock);
	return running;
}

static void *run_lane(void *context)
{
	struct runner *runner = context;
	struct worker *worker = &runner->worker;
	struct work work;
	while (take_work(runner, worker->pid ? clock_now() + WORKER_IDLE_TIME : NEVER, &work)) {
		shortage_forget();
		if (work.task)
			run_task(runner, work.task);
		else if (work.handover)
			run_handover(runner, work.handover);
		else if (work.job.number)
			run_job(runner, &work.job, NULL);
		else
			worker_stop(worker); // an idle server gives its memory back
	}
	worker_stop(worker);
	return NULL;
}

static bool is_heavy(enum lane_id id)
{
	return id != LANE_LIVE && id != LANE_REDO && id != LANE_LOOKUP;
}

static void init_lane(struct lane *lane, struct store *store, enum lane_id id)
{
	bool heavy = is_heavy(id);
	*lane = (struct lane){
		.store = store,
		.id = id,
		.limits = {
			.memory = store->settings.worker_memory * (heavy ? INDEX_MEMORY_FACTOR : 1),
			.timeout = store->settings.worker_timeout * (heavy ? INDEX_TIME_FACTOR : 1),
			.niceness = id == LANE_LIVE ? 0 : BACKGROUND_NICENESS,
		},
		.claim_size = heavy ? 1 : MAX_CLAIM,
		.started = clock_now(),
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.tasks = TAILQ_HEAD_INITIALIZER(lane->tasks),
		.handovers = STAILQ_HEAD_INITIALIZER(lane->handovers),
	};
}

struct worker lane_worker(struct store *store, enum lane_id id)
{
	const struct lane *lane = &store->lanes[id];
	return (struct worker){ .store = store,
				.limits = lane->limits,
				.cancel_fd = lane->cancel_fd };
}

static bool start_runners(struct lane *lane, size_t count)
{
	lane->runners = calloc(count, sizeof *lane->runners);
	lane->setbacks.items = reallocarray(NULL, RESERVED_SETBACKS, sizeof(struct setback));
	lane->setbacks.capacity = RESERVED_SETBACKS;
	if (!lane->runners || !lane->setbacks.items || lane->cancel_fd < 0)
		return false;
	for (; lane->runner_count < count; lane->runner_count++) {
		struct runner *runner = &lane->runners[lane->runner_count];
		runner->lane = lane;
		runner->worker = lane_worker(lane->store, lane->id);
		if (pthread_create(&runner->thread, NULL, run_lane, runner) != 0)
			return false;
	}
	return true;
}

bool lanes_create(struct store *store, struct error *err)
{
	store->lanes = calloc(LANE_COUNT, sizeof *store->lanes);
	if (!store->lanes)
		return error_no_memory(err);
	for (enum lane_id id = 0; id < LANE_COUNT; id++)
		init_lane(&store->lanes[id], store, id);
	return true;
}

bool lanes_start(struct store *store, struct error *err)
{
	if (!lanes_create(store, err))
		return false;
	for (enum lane_id id = 0; id < LANE_COUNT; id++)
		if (!start_runners(&store->lanes[id],
				   is_heavy(id) ? HEAVY_RUNNERS : store->settings.workers))
			return error_set(err, ERR_IO, "cannot start threads; try fewer --workers");
	return true;
}

void lanes_interrupt(struct store *store)
{
	for (size_t id = 0; id < LANE_COUNT; id++)
		eventfd_write(store->lanes[id].cancel_fd, 1);
}

void lanes_stop(struct store *store)
{
	for (size_t id = 0; store->lanes && id < LANE_COUNT; id++) {
		struct lane *lane = &store->lanes[id];
		pthread_mutex_lock(&lane->lock);
		lane->stopping = true;
		pthread_cond_broadcast(&lane->changed);
		pthread_mutex_unlock(&lane->lock);
		eventfd_write(lane->cancel_fd, 1);
		for (size_t i = 0; i < lane->runner_count; i++)
			pthread_join(lane->runners[i].thread, NULL);
	}
}

void lanes_destroy(struct store *store)
{
	for (size_t id = 0; store->lanes && id < LANE_COUNT; id++) {
		while (store->lanes[id].handover_count > 0)
			handover_destroy(take_handover(&store->lanes[id]));
		vector_deinit(&store->lanes[id].setbacks);
		close(store->lanes[id].cancel_fd);
		free(store->lanes[id].runners);
	}
	free(store->lanes);
	store->lanes = NULL;
}
