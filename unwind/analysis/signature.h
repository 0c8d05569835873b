// A short name for a crash, which is the same for other crashes of the same bug.
#pragma once

#include "unwind/walk/walk.h"

// The innermost two functions, inlines included, after any that only deliver the crash. A frame
// without a name gives its module and offset. The text is valid UTF-8, in the arena.
const char *signature_of(const struct snapshot *snapshot, const struct stack *stacks);
