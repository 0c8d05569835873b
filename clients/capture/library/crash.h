// The end of a process: one thread stops the others, has the dump written, and dies of its signal.
// For signal handlers, on any thread and with little stack.
#pragma once

#include "clients/capture/library/signal_event.h"

// Returns only in the first thread to crash, with every signal blocked.
void crash_report(struct signal_event event);

// Has the kernel kill the process with the same siginfo and registers, as the handler returns.
void crash_finish(struct signal_event event);

// Whether that was done already, by a second copy of the library that we called as a handler.
bool crash_is_finished(struct signal_event event);

// Leaves a signal pending and blocked, for the code that it interrupted or for another thread.
void signal_event_postpone(struct signal_event event);
