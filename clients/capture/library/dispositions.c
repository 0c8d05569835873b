// The kernel keeps the program's mask and most of its flags. Only the rest is kept here, in words
// that need no lock, as sigaction may be called from a handler.
#include "clients/capture/library/dispositions.h"

#include "base/bytes.h"
#include "clients/capture/library/delivery.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/masks.h"

#include <stdatomic.h>
#include <unistd.h>

#define FLAGS_KEPT_HERE ((unsigned)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_RESTART))
#define CLASSIC_SIGNALS 32

static struct {
	void (*_Atomic handler)(int);
	_Atomic unsigned flags;
} wanted[CLASSIC_SIGNALS];

// The process that `wanted` describes. A child of vfork shares it, and must not write to it.
static _Atomic pid_t owner;

static bool kills_even_if_ignored(int number)
{
	return signal_is_fault(number) || number == SIGABRT;
}

bool disposition_is_watched(int number)
{
	return kills_even_if_ignored(number) || number == SIGQUIT || number == SIGXCPU ||
	       number == SIGXFSZ;
}

struct disposition disposition_of(int number)
{
	return (struct disposition){ wanted[number].handler, wanted[number].flags };
}

struct disposition disposition_use(int number)
{
	struct disposition now = disposition_of(number);
	if (now.flags & SA_RESETHAND && now.handler != SIG_IGN && getpid() == owner)
		now.handler = atomic_exchange(&wanted[number].handler, SIG_DFL);
	return now;
}

// Records the action, and turns it into the one for the kernel.
static void stand_in_for(int number, struct sigaction *action)
{
	// Loaded with dlopen, our handler can be seen, saved and handed back.
	if (action->sa_sigaction == delivery_handle)
		return;
	wanted[number].flags = (unsigned)action->sa_flags;
	wanted[number].handler = action->sa_handler;
	// This must be real, for exec to pass it on: shells ignore SIGQUIT for a background job.
	if (action->sa_handler == SIG_IGN && !kills_even_if_ignored(number))
		return;
	unsigned flags = ((unsigned)action->sa_flags & ~(unsigned)SA_RESETHAND) | SA_SIGINFO;
	if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
		flags |= SA_ONSTACK | SA_RESTART;
	if (number == SIGSEGV)
		flags |= SA_ONSTACK;
	action->sa_flags = (int)flags;
	action->sa_sigaction = delivery_handle;
}

// Lets a handler's faults through, but for the signal that it handles.
static void open_to_faults(int number, struct sigaction *action)
{
	bool blocks_own = signal_is_fault(number) && sigismember(&action->sa_mask, number);
	unblock_faults_in(&action->sa_mask);
	if (blocks_own)
		sigaddset(&action->sa_mask, number);
}

int dispositions_change(int number, const struct sigaction *action, struct sigaction *old)
{
	bool watched = disposition_is_watched(number);
	struct disposition before = disposition_of(watched ? number : 0);
	struct sigaction given;
	if (action) {
		given = *action;
		open_to_faults(number, &given);
		if (watched && getpid() == owner)
			stand_in_for(number, &given);
	}
	if (libc_sigaction(number, action ? &given : NULL, old) != 0)
		return -1;
	if (old && old->sa_sigaction == delivery_handle) {
		old->sa_handler = before.handler;
		old->sa_flags = (int)(((unsigned)old->sa_flags & ~FLAGS_KEPT_HERE) |
				      (before.flags & FLAGS_KEPT_HERE));
	}
	return 0;
}

void disposition_refresh(int number)
{
	struct sigaction real;
	if (libc_sigaction(number, NULL, &real) == 0 && real.sa_handler == SIG_DFL)
		dispositions_change(number, &real, NULL);
}

void dispositions_take_over(void)
{
	owner = getpid();
	for (int number = 1; number < CLASSIC_SIGNALS; number++) {
		struct sigaction present;
		if (!disposition_is_watched(number) || libc_sigaction(number, NULL, &present) != 0)
			continue;
		open_to_faults(number, &present);
		stand_in_for(number, &present);
		libc_sigaction(number, &present, NULL);
	}
	sigset_t mask = { 0 };
	masks_change(SIG_BLOCK, NULL, &mask);
	if (!sigisemptyset(&mask))
		masks_change(SIG_SETMASK, &mask, NULL);
}

void dispositions_after_fork(void)
{
	if (owner)
		owner = getpid();
}

pid_t dispositions_owner(void)
{
	return owner;
}
