// One process under ptrace, and the state of each of its threads. For the main thread only.
#pragma once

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
	size_t stack_size;
	uint8_t stack[256 * KIB]; // from sp up, as far as could be read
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
	VECTOR(struct traced_thread) threads; // pointers last until one is added or forgotten
	bool is_newborn;		      // it has yet to stop for the first time
	bool is_leaving;		      // each thread is let go when it next stops

	// The supervisor's notes.
	pid_t doomed;	   // the thread with a fatal signal, while the others are being stopped
	uint64_t deadline; // for them to stop
	bool has_crashed;
};

// The wrapper is variadic, so a number must be widened before it stands in for a pointer.
bool trace_request(int what, pid_t id, long number);

struct traced_thread *tracee_find(const struct tracee *tracee, pid_t id);
struct traced_thread *tracee_add(struct tracee *tracee, pid_t id); // or NULL
void tracee_forget(struct tracee *tracee, pid_t id);
void tracee_forget_all(struct tracee *tracee);

bool tracee_is_all(const struct tracee *tracee, enum thread_state state);
// Asks each thread to stop, which it reports in its own time.
void tracee_interrupt(const struct tracee *tracee);

// These let held threads do what they would have done, signal and all.
void tracee_resume(struct traced_thread *thread);
void tracee_resume_all(struct tracee *tracee);
// They do it untraced, and the others follow as they stop.
void tracee_release(struct tracee *tracee);
