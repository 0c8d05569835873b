// What the kernel handed to a handler that is still running.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>
#include <unistd.h>

struct signal_event {
	int number;
	const siginfo_t *info;
	ucontext_t *context;
};

// The kernel gives such a signal to any thread, so the one that has it may be a bystander.
static inline bool signal_event_is_own_kill(struct signal_event event)
{
	return event.info->si_code == SI_USER && event.info->si_pid == getpid();
}
