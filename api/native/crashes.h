// A stored crash as JSON.
#pragma once

#include "api/route.h"
#include "store/crashes.h"

// The report; or, if there is none, what was submitted and any error. A caller who may not read
// gets only the id, the state and the time.
void respond_crash(struct call *call, int status, const struct crash_details *details);
