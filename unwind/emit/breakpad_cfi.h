// The STACK CFI records of a Breakpad file.
#pragma once

#include "unwind/emit/emit.h"

// Appends them to the emission's file, which remembers a want of memory.
void breakpad_write_cfi(struct emission *emission);
