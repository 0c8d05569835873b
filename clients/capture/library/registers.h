// From what a signal handler is given to what the writer takes. The only part of the library that
// knows one CPU from another. Async-signal-safe. No state.
#pragma once

#include "clients/capture/minidump.h"

#include <ucontext.h>

uintptr_t registers_stack_pointer(const ucontext_t *context);
// 0 on a CPU that has none.
uintptr_t registers_link(const ucontext_t *context);

// For the thread that the context is of, which also gives its thread pointer.
void registers_from_context(struct capture_thread *thread, const ucontext_t *context);
// For a thread of which nothing else is known.
void registers_from_pointers(struct capture_thread *thread, uintptr_t sp, uintptr_t pc);
