// The kernel gives a traced process nothing for running a set-user-id program such as sudo, unless
// the tracer is privileged too. The cure is to have it run the program once more, untraced.
// Both functions need the process to be held at its exec. No state.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool privileges_were_withheld(pid_t pid);

// Turns the process's first system call into the same exec again, if it can. Returns the signal
// that it has stopped with meanwhile, or 0. The caller then lets it go.
int privileges_arrange_exec(pid_t pid);
