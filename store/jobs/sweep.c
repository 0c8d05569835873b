#include "store/jobs/sweep.h"

#include "store/clock.h"
#include "store/reports.h"

// One step at a time, and then to the back of the queue, behind the reports that it has added. The
// last step ends the job in the same transaction, so a change that comes later gets a new one.
static void take_step(struct db *db, void *context)
{
	const struct job *job = context;
	if (reports_sweep(db, job->subject))
		queue_postpone(db, job, clock_now());
	else
		queue_finish(db, job);
}

enum outcome sweep_job(struct worker *worker, struct job *job, struct error *err)
{
	if (!catalog_write_unsynced(worker->store->catalog, take_step, job, err))
		return OUTCOME_TROUBLE;
	lane_expect_job(worker->store, LANE_REDO, 0);
	return OUTCOME_DONE;
}
