// Copies into a dump those records of a process's perf map and jitdump that describe what was
// sighted, so that the dump needs neither file. No state.
#pragma once

#include "clients/capture/memory_list.h"
#include "clients/capture/sightings.h"

// Either may be empty.
struct perf_excerpts {
	struct md_location map, jitdump;
};

// From the files that the description comes with, and those that the process left on this machine.
// The code of the functions is wanted too.
struct perf_excerpts perf_excerpts_write(struct output *out, struct memory_list *memory,
					 const struct capture_process *process,
					 const struct address_space *space,
					 const struct sightings *seen);
