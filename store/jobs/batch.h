// The jobs that take a batch through its crashes.
#pragma once

#include "store/jobs/lanes.h"

job_function batch_job;
job_function reprocess_job;
