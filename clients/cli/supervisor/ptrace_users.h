// A process can have only one tracer, so a debugger needs its children to itself, and LeakSanitizer
// its own threads. No state.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Whether the process's executable, by its symbols, is such a program.
bool uses_ptrace(pid_t pid);
