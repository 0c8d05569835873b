// Finds the perf map and the jitdump that a process has written on this machine. No state.
#pragma once

#include "clients/capture/address_space.h"

#define PERF_FINDER_MOST 2

// Maps them, and returns how many there are.
size_t perf_finder_map(const struct capture_process *process, const struct address_space *space,
		       struct bytes files[PERF_FINDER_MOST]);
void perf_finder_unmap(const struct bytes *files, size_t count);
