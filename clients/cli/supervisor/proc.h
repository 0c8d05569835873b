// What /proc says about a thread and its process. No state.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#include <sys/types.h>

typedef VECTOR(pid_t) id_list;

// Opens /proc/TID/NAME for reading, or returns -1 with errno set.
int proc_open(pid_t tid, const char *name);
// Appends that file to `into`, or the first `limit` bytes of it.
bool proc_read(pid_t tid, const char *name, size_t limit, struct buffer *into, struct error *err);

// Empty if it cannot be read.
void proc_read_name(pid_t tid, char *name, size_t size);
// Appends their ids.
void proc_list_threads(pid_t pid, id_list *ids);
// The last number in a line of `status`, such as "TracerPid"; or 0.
uint64_t proc_status_number(pid_t tid, const char *field, int base);
// What the process takes its own pid to be, which differs inside a container.
pid_t proc_inner_pid(pid_t pid);
// Whether the thread exists, and is no zombie.
bool proc_is_alive(pid_t tid);
// Where a thread that sleeps in the kernel left its program. Fails for one that is running.
bool proc_read_sleep(pid_t tid, uint64_t *sp, uint64_t *pc);

// Whether the signal would take its default action: it is neither caught nor ignored.
bool proc_signal_is_default(pid_t tid, int signal);
// Whether the signal has been sent to the process, and no thread has taken it yet.
bool proc_signal_is_pending(pid_t pid, int signal);
