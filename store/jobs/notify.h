// The jobs behind webhooks.
#pragma once

#include "store/jobs/lanes.h"

job_function alert_job;
job_function deliver_job;
job_function spikes_job;
