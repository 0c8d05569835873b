// Describes a held, doomed process, and decides which signal is to blame. For the main thread only.
#pragma once

#include "clients/cli/supervisor/inspection.h"
#include "clients/cli/supervisor/tracee.h"

// Notes a crash signal that a held thread is about to give to a handler. If the handler gives up
// and raises the signal again, this first one is the crash.
void postmortem_remember(struct traced_thread *thread, const siginfo_t *info);

// In place of inspection_init, with the threads and the signal filled in too.
bool postmortem_inspect(struct inspection *inspection, const struct tracee *tracee,
			struct error *err);
