// A child process under ptrace, and the state of each of its threads. The caller must have
// SIGCHLD blocked, and no other child. For the main thread only.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "clients/capture/minidump.h"

#include <signal.h>

enum thread_state {
	THREAD_RUNNING,
	THREAD_HELD,   // stopped by ptrace, until tracee_resume
	THREAD_PARKED, // stopped by job control, until SIGCONT
};

// A signal on its way to a thread, and the registers and stack at that moment.
struct delivery {
	siginfo_t info;
	struct capture_registers registers;
	size_t stack_words;
	uint64_t stack[32 * KIB]; // from sp up, as far as could be read
};

struct traced_thread {
	pid_t id;
	enum thread_state state;
	int signal;		 // if held: the signal that it is about to take, or 0
	int stopped_by;		 // the signal that has stopped its process, or 0
	struct delivery *caught; // the last crash signal that it gave to a handler; owned
};

struct tracee {
	pid_t pid;
	VECTOR(struct traced_thread) threads; // pointers into it last until the next poll
	bool ended;
	int status; // once ended, as from waitpid
};

// Forks, and calls `prepare` in the child just before it runs the command. If the command cannot
// be run, the child says why and exits with 127 or 126, as a shell would.
bool tracee_start(struct tracee *tracee, char **command, void (*prepare)(const void *context),
		  const void *context, struct error *err);
void tracee_deinit(struct tracee *tracee);

struct traced_thread *tracee_find(const struct tracee *tracee, pid_t id);
// Returns the next thread that has stopped, now held, or NULL if none has. It does not wait.
struct traced_thread *tracee_poll(struct tracee *tracee);
// Lets a held thread do what it would have done, signal and all.
void tracee_resume(struct traced_thread *thread);
// Stops every thread. One that is stuck in the kernel is given up on, and stays running.
void tracee_hold_all(struct tracee *tracee);

// These need the thread to be held.
bool tracee_read_signal(pid_t id, siginfo_t *info);
bool tracee_read_registers(pid_t id, struct capture_thread *thread, struct error *err);
