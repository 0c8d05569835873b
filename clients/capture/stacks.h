// Decides which memory a thread's backtrace will need. No state.
#pragma once

#include "clients/capture/address_space.h"

// Any of these may be empty.
struct thread_memory {
	struct range stack, code;
	struct range interrupted_stack, interrupted_code; // under a handler on an alternate stack
};

// Takes the size of the stacks from `budget`. Once that is spent, only their innermost frames are
// kept.
struct thread_memory thread_memory_choose(const struct address_space *space,
					  const struct capture_thread *thread, uint64_t *budget);
