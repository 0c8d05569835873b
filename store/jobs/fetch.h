// Asks the upstream servers, in order, for what is not held of one module. What they send is taken
// like an upload, once it has proved to be what was asked for, and the sweep then mends the
// crashes.
#pragma once

#include "store/jobs/lanes.h"

job_function fetch_job;
