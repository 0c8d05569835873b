// The job that expires crashes and symbols, and that brings store/dump_total.h up to date.
#pragma once

#include "store/jobs/lanes.h"

// At start: queues the job if anything is to expire or to be counted, and otherwise takes it away.
bool retention_begin(struct store *store, struct error *err);
// Whether something is to expire, and there is no such job.
bool retention_is_called_off(struct db *db, const struct retention_settings *settings);
job_function retention_job;
