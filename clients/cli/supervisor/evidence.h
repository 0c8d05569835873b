// The memory, apart from its stacks, that says why a process aborted. No state.
#pragma once

#include "clients/capture/minidump.h"

// Fills in the process's `extras`: an assertion's message, an exception or a panic's message.
// `libc_end` is where the file that the crashing thread was running in ends in memory.
void evidence_gather(struct capture_process *process, uint64_t libc_end);
