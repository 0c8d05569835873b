// The job that follows a change to a module: it queues the reports that are now out of date.
#pragma once

#include "store/jobs/lanes.h"

job_function sweep_job;
