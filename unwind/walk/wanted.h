// The modules for which better files would make a better report. The list lives in the snapshot's
// arena.
#pragma once

#include "unwind/walk/walk.h"

const struct wanted_module *wanted_modules(const struct snapshot *snapshot,
					   const struct stack *stacks, size_t *count);
