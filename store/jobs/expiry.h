// Clears away what uploads have staged, once they are over or abandoned. There is one such job, for
// as long as anything has an end to wait for.
#pragma once

#include "store/jobs/lanes.h"

job_function expire_uploads_job;
