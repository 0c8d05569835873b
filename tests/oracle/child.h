// The one process that the oracle starts.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// It has no environment, its standard output is discarded, and it dies with the oracle.
pid_t child_start(char **command, bool is_traced);
// Ends the oracle unless waitpid's `status` is that of a success.
void child_require_success(int status);
