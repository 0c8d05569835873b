// The job that expires crashes and symbols.
#pragma once

#include "store/jobs/lanes.h"

job_function retention_job;
