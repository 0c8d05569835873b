// The text form of a report. For the main thread only.
#pragma once

#include "base/error.h"

// Prints a report, given as JSON, to standard output. A crash that is still queued, or that failed,
// gets a line that says so.
bool print_backtrace(struct bytes report, struct error *err);
// The same, and why each frame was used in the signature or passed over.
bool print_explained_backtrace(struct bytes report, struct error *err);
