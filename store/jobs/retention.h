// The job that expires crashes and symbols.
#pragma once

#include "store/jobs/lanes.h"

// At start: queues the job if anything is to expire, and otherwise takes it away.
bool retention_begin(struct store *store, struct error *err);
job_function retention_job;
