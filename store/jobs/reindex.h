// Builds a module's index again. For a lane's thread.
#pragma once

#include "store/jobs/lanes.h"

typedef void job_ending(struct db *db, const struct job *job);

// Rebuilds the index of the job's module, unless it is usable. `finish` shares the result's commit.
enum outcome index_rebuild(struct worker *worker, struct job *job, job_ending *finish,
			   struct error *err);
// The job that does no more than that.
job_function index_job;
