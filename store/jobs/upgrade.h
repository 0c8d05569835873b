// Brings up to date what another version made of the originals: first each module, then each crash,
// newest first. There is one job at a time, which queues the next as it ends. So the queue is the
// record of progress, and other work never waits behind more than a step.
#pragma once

#include "store/jobs/lanes.h"

extern const char release_version[]; // this build's

// Whether another version was the last to run.
bool upgrade_is_needed(struct db *db);
// If so, queues the first job: unless nodes of another version are running.
bool upgrade_begin(struct store *store, struct error *err);

job_function upgrade_module_job, upgrade_crashes_job;
// The first part of the former: renews what is known of a module's files, and does not end the job.
job_function module_describe_again;
