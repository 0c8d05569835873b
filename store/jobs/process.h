// The job that gives a stored crash its report, for the first time or again.
#pragma once

#include "store/jobs/lanes.h"

job_function process_job;
