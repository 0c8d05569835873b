// Runs a command as if nobody were watching, until a signal is about to make it dump core.
// It takes over the process's signals and children. For the main thread only.
#pragma once

#include "clients/cli/supervisor/tracee.h"

// Called at most once, with the threads held and `doomed` about to take the signal.
typedef void crash_handler(void *context, const struct tracee *tracee,
			   const struct traced_thread *doomed);

struct supervision {
	char **command;
	crash_handler *on_crash;
	void *context;
	bool needs_stdout; // otherwise it is closed, like all else that is the command's alone
};

// Whether the signal's default action is to dump core.
bool is_crash_signal(int signal);

// Yields the command's status, as from waitpid.
bool supervise(const struct supervision *job, int *status, struct error *err);
