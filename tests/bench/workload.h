// What the in-process benchmarks are given, as `INDEX... -- SNAPSHOT...`. The files stay mapped for
// good, and any number of threads may share them.
#pragma once

#include "base/vector.h"
#include "unwind/include/engine.h"

struct workload {
	VECTOR(const struct index *) indexes;
	VECTOR(struct bytes) snapshots;
};

// `words` ends with NULL.
void workload_load(struct workload *workload, char **words);
struct crash_input workload_crash(struct workload *workload, size_t number);

_Noreturn void give_up(const char *cause);
