// The signal handler. It does what the kernel would have done with the program's disposition, and
// wherever that is to kill the process, reports a crash first. Its state is per thread.
#pragma once

#include "clients/capture/library/signal_event.h"

void delivery_handle(int number, siginfo_t *info, void *context);

// The signal whose handler, one of the program's, this thread was running in `context`. Or NULL.
const struct signal_event *delivery_in_progress(const ucontext_t *context);

// To be told of each change that the program makes to the thread's signal mask.
void delivery_note_mask(int how, const sigset_t *set);
