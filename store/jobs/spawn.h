// Starting this program again, in one of the roles of worker_main.h. Safe from any thread, which
// must outlive the process.
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define SPAWN_NOTHING (-1) // in place of a descriptor: /dev/null

// `fds` become its descriptors from 0 up, and it has no other. They stay the caller's.
bool spawn_self(const char *const *argv, const int *fds, int fd_count, int niceness, pid_t *pid,
		struct error *err);
// Kills it, unless it has ended, and returns its wait status.
int spawn_end(pid_t pid);
