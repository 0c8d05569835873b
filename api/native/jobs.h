// A batch as JSON. The API calls it a job.
#pragma once

#include "api/route.h"
#include "store/batches.h"

// `warning` may be NULL.
void respond_job(struct call *call, int status, const struct batch *batch, const char *warning);
