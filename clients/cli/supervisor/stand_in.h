// The shell knows only the supervisor's pid, so the supervisor stands in for the command: it
// passes on the signals that it is sent, stops when the command stops, and dies as it died.
// All of this changes the process's signal state. For the main thread only.
#pragma once

#include <signal.h>
#include <stdbool.h>

struct inherited_signals {
	sigset_t mask;
	struct sigaction on_child;
};

// Blocks every signal, so that from now on they come through stand_in_wait.
void stand_in_begin(struct inherited_signals *inherited);
// For the forked child: undoes that, given the same struct.
void stand_in_restore(const void *inherited);

// Waits for any signal, and returns whether it is one to pass on to the command. A negative
// timeout is none.
bool stand_in_wait(pid_t command, int timeout_ms, siginfo_t *info);
// The same once the command has ended, and signals are meant for us. Returns the signal, or 0.
int stand_in_wait_alone(int timeout_ms);
void stand_in_relay(pid_t command, const siginfo_t *info);
// Drops our copy of a signal that the command has received directly.
void stand_in_discard(int signal);

// Stops with this signal, until either we or the command are continued.
void stand_in_stop(pid_t command, int signal);
// Dies of a signal that is fatal by default.
void stand_in_die(int signal);
