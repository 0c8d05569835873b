// A job that the server runs: following it, and printing it. For the main thread only.
#pragma once

#include "clients/cli/remote.h"

#define JOBS_ROUTE "/api/v1/jobs"

// One line.
void print_job_line(const struct remote *remote, const json_t *job);

// Each of these shows progress until the job ends, and then what it did.

// Posts the body, which it takes over. Ctrl-C cancels the job. Unless it `waits`, it only says how
// to follow it.
bool job_start(struct remote *remote, const char *route, json_t *body, bool waits);
// Ctrl-C leaves the job running.
bool job_watch(struct remote *remote, const char *id);
bool job_cancel(struct remote *remote, const char *id);

// "1 crash", "2 crashes"
const char *crashes_in_words(struct remote *remote, intmax_t count);
// The query that the operands make, for a body. It exits if that is not UTF-8.
json_t *query_as_json(struct remote *remote, const struct usage *usage, char *const *operands);
