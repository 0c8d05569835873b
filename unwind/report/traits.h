// What kind of crash this is, as pairs to search by. They live in the snapshot's arena.
#pragma once

#include "unwind/report/findings.h"

// `struct crash_summary` lists them.
const struct annotation *traits_of(const struct snapshot *snapshot, const struct findings *findings,
				   size_t *count);
