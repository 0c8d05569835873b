// Running a program that is to read strangers' bytes. It gets no shell, no environment and no
// descriptor but its standard three, and is killed if the thread that started it ends.
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define CHILD_CANNOT_RUN 127 // the exit status, as with a shell

// `argv[0]` is the program's path. `fds` become its input, output and error output, and stay the
// caller's. After `seconds` it dies of SIGALRM. The caller waits for it.
bool child_start(const char *const *argv, const int fds[3], unsigned seconds, pid_t *pid,
		 struct error *err);
// Gives the status, as waitpid does.
bool child_wait(pid_t pid, int *status, struct error *err);
