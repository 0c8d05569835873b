// What kind of crash this is, as pairs to search by. They live in the snapshot's arena.
#pragma once

#include "unwind/analysis/calls.h"

// `struct crash_summary` lists them. `diagnosis` may be NULL.
const struct annotation *traits_of(const struct snapshot *snapshot, const struct calls *calls,
				   const char *diagnosis, size_t *count);
