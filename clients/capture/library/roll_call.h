// Stops every thread of this process for good, and learns its name and registers. For signal
// handlers, with every signal blocked.
#pragma once

#include "clients/capture/minidump.h"

#include <ucontext.h>

struct roll {
	const struct capture_thread *threads; // last as long as the process
	size_t count;
};

// Once in a process's life. The caller is first on the roll, with the registers given.
struct roll roll_call_take(const ucontext_t *context);

// For a thread that has crashed while another takes the roll.
_Noreturn void roll_call_answer(const ucontext_t *context);
