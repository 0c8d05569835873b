// What /proc says about a thread and its process. No state.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

// Opens /proc/TID/NAME for reading, or returns -1 with errno set.
int proc_open(pid_t tid, const char *name);
// Appends that file to `into`, or the first `limit` bytes of it.
bool proc_read(pid_t tid, const char *name, size_t limit, struct buffer *into, struct error *err);

// Whether the signal would take its default action: it is neither caught nor ignored.
bool proc_signal_is_default(pid_t tid, int signal);
// Whether the signal has been sent to the process, and no thread has taken it yet.
bool proc_signal_is_pending(pid_t pid, int signal);
