// A command under ptrace, and the processes that descend from it. The caller must have SIGCHLD
// blocked, and no other child. For the main thread only.
//
// When we exit the kernel kills the command, and lets the others go without their noticing: but
// for one that is newborn, and still has the command's settings.
#pragma once

#include "base/error.h"
#include "clients/cli/supervisor/tracee.h"

struct tracer {
	bool follows_children;
	pid_t command;
	VECTOR(struct tracee) tracees; // pointers into it last until the next poll
	bool has_ended;		       // the command, that is
	int status;		       // once it has, as from waitpid
};

struct stop {
	struct tracee *tracee;
	struct traced_thread *thread; // held
	bool is_exec;		      // it is about to begin a new program
};

// Forks, and calls `prepare` in the child just before it runs the command. If the command cannot
// be run, the child says why and exits with 127 or 126, as a shell would.
bool tracer_start(struct tracer *tracer, char **command, void (*prepare)(const void *context),
		  const void *context, struct error *err);
void tracer_deinit(struct tracer *tracer);

// Or NULL.
struct tracee *tracer_find(const struct tracer *tracer, pid_t pid);
// Finds the next thread that has stopped, if any has. It does not wait.
bool tracer_poll(struct tracer *tracer, struct stop *stop);
// Whether to follow the children that the command has from now on. It must be held at an exec.
void tracer_follow_children(const struct tracer *tracer, bool is_wanted);
