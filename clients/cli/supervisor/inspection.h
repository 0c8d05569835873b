// Describes a process of this machine for the minidump writer. Only the thread that traces it may
// call these, and only while it keeps the process still.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"
#include "clients/capture/minidump.h"

#include <signal.h>

// `process` points into the rest, so the struct must not move. Its signal, report id and
// annotations are left for the caller to fill in.
struct inspection {
	struct capture_process process;
	VECTOR(struct capture_thread) threads;
	struct buffer maps, auxv;
	int memory_fd;
};

// Begins with no threads. The main one may be gone, and its folder in /proc empty, so `witness`
// names one that is not. Call inspection_deinit afterwards, even if this fails.
bool inspection_init(struct inspection *inspection, pid_t pid, pid_t witness, struct error *err);
void inspection_deinit(struct inspection *inspection);

// Adds a thread that is held.
bool inspection_add(struct inspection *inspection, pid_t id, struct error *err);
// Adds one that is asleep in the kernel and will not stop. Only its pc and sp can be had.
bool inspection_add_sleeper(struct inspection *inspection, pid_t id, struct error *err);

// These need the thread to be held.
bool inspect_signal(pid_t id, siginfo_t *info);
// Returns the CPU that they are of, or NULL with errno set.
const struct capture_cpu *inspect_registers(pid_t id, struct capture_registers *registers);
