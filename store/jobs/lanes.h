// Where work runs. A lane is a few threads, each with a worker, that take turns between two
// sources: jobs from the catalog's durable queue, and tasks that a request is waiting for. Apart
// from starting and stopping, all of this is safe from any thread and does not block.
#pragma once

#include "store/catalog/queue.h"
#include "store/completion.h"
#include "store/jobs/worker.h"

// Work that is not stored, because nothing is promised until it completes.
struct task {
	// Runs again after OUTCOME_AGAIN or a first lost worker.
	enum outcome (*run)(struct worker *worker, void *context, struct error *err);
	void *context;
	struct completion *completion;

	int64_t strikes, due, deadline;
	TAILQ_ENTRY(task) link;
};

// A job that returns OUTCOME_DONE has seen to its own end. Any other is tried again later.
typedef enum outcome job_function(struct worker *worker, struct job *job, struct error *err);

bool lanes_start(struct store *store, struct error *err);
// In its place, for a caller that runs the jobs it wants by itself: lanes with no threads, and a
// worker with a lane's limits.
bool lanes_create(struct store *store, struct error *err);
struct worker lane_worker(struct store *store, enum lane_id id);
// Cancels what workers are doing, and whatever they are given later.
void lanes_interrupt(struct store *store);
// Ends the threads and their workers. No task may be left.
void lanes_stop(struct store *store);
void lanes_destroy(struct store *store);

// The task is borrowed until it completes.
void lane_add_task(struct store *store, enum lane_id id, struct task *task);
// Says that the queue holds a job for the lane, due at that time. Lanes do not poll.
void lane_expect_job(struct store *store, enum lane_id id, int64_t due);
// Has a leased job tried again: at once, or later the longer it has waited. It does not block.
void lane_give_back(struct store *store, const struct job *job, bool is_at_once);

struct filing;

// For the writer's thread: see handover.h. The end of the lease for a new crash's job, or 0 if so
// many are waiting that it has to be claimed like any other.
int64_t lane_lease_for_handover(struct store *store);
// Returns whether the runners are keeping up.
bool lane_hand_over(struct store *store, struct filing *filing);

// In each lane but those of crashes, reports and lookups, so that one huge file holds up no others.
#define HEAVY_RUNNERS 2

struct backlog {
	int64_t count;
	int64_t oldest; // when that was created, if there is any
};

static inline void backlog_add(struct backlog *backlog, int64_t count, int64_t oldest)
{
	if (count > 0 && (backlog->count == 0 || oldest < backlog->oldest))
		backlog->oldest = oldest;
	backlog->count += count;
}

// What the catalog cannot tell of a lane.
struct lane_activity {
	struct backlog tasks;	     // waiting or running
	int64_t jobs[HEAVY_RUNNERS]; // the number of each runner's, or 0
};

// For a lane that has HEAVY_RUNNERS.
struct lane_activity lane_activity(struct store *store, enum lane_id id);
