// Runs a command as if nobody were watching, until a signal is about to make it, or a process
// that descends from it, dump core. It takes over the process's signals and children. For the
// main thread only.
#pragma once

#include "base/error.h"
#include "clients/cli/supervisor/tracee.h"

struct supervision {
	char **command;
	bool follows_children;
	bool waits_for_children; // that outlive the command
	bool needs_stdout; // otherwise it is closed, like all else that is the command's alone

	// At most once for a process, with its threads held and its doomed one about to take the
	// signal.
	void (*on_crash)(void *context, const struct tracee *tracee, bool is_command);
	// Whether to stay after the command has ended. A SIGCHLD has it asked again.
	bool (*is_busy)(void *context);
	void *context;
};

// Whether the signal's default action is to dump core.
bool is_crash_signal(int signal);

// Yields the command's status, as from waitpid. Exit soon afterwards: processes that outlive the
// command are let go only then.
bool supervise(const struct supervision *job, int *status, struct error *err);
