// The kernel kills a thread that faults while it blocks the signal, and calls no handler. So those
// signals are kept out of the program's masks. Async-signal-safe. The state is per thread.
#pragma once

#include "clients/capture/library/signal_event.h"

bool signal_is_fault(int number);
void unblock_faults_in(sigset_t *mask);

// The program's sigprocmask.
int masks_change(int how, const sigset_t *set, sigset_t *old);

// Whether the program believes that the code which the signal interrupted blocks it.
bool masks_would_block(struct signal_event event);

// For a new thread to inherit, as it does the real mask.
unsigned masks_pretence(void);
void masks_inherit(unsigned inherited);
