// A program may wait for SIGTRAP or SIGSYS as for any other signal. If it picks them out, they are
// blocked for real. If it blocks everything, the library only pretends, and holds back one that is
// sent. A mask also changes unseen, by siglongjmp or a handler's return, so the pretence counts
// only while a witness is blocked: a signal that nobody blocks but along with all the rest.
#include "clients/capture/library/masks.h"

#include "base/bytes.h"
#include "clients/capture/library/libc.h"

#define WITNESS SIGPWR

static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
static const int awaitable[] = { SIGTRAP, SIGSYS };

static THREAD_LOCAL unsigned pretence; // a bit for each signal, by its number

bool signal_is_fault(int number)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (faults[i] == number)
			return true;
	return false;
}

void unblock_faults_in(sigset_t *mask)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigdelset(mask, faults[i]);
}

static unsigned awaitable_in(const sigset_t *set)
{
	unsigned bits = 0;
	for (size_t i = 0; i < COUNT_OF(awaitable); i++)
		bits |= (unsigned)sigismember(set, awaitable[i]) << awaitable[i];
	return bits;
}

static void add_awaitable(sigset_t *set, unsigned bits)
{
	for (size_t i = 0; i < COUNT_OF(awaitable); i++)
		if (bits >> awaitable[i] & 1)
			sigaddset(set, awaitable[i]);
}

int masks_change(int how, const sigset_t *set, sigset_t *old)
{
	unsigned before = pretence, named = set ? awaitable_in(set) : 0;
	sigset_t given, previous;
	if (set) {
		given = *set;
		if (how != SIG_UNBLOCK)
			unblock_faults_in(&given);
		if (!sigismember(set, WITNESS))
			add_awaitable(&given, named);
		// First, as a signal that is pending arrives before the call returns.
		pretence = how == SIG_UNBLOCK ? before & ~named
			   : how == SIG_BLOCK ? before | named
					      : named;
	}
	old = old ? old : &previous;
	if (libc_sigmask(how, set ? &given : NULL, old) != 0) {
		pretence = before;
		return -1;
	}
	if (sigismember(old, WITNESS))
		add_awaitable(old, before);
	else
		pretence &= named;
	return 0;
}

// A signal that arrives though the mask has it was let in on purpose, as by sigsuspend.
bool masks_would_block(struct signal_event event)
{
	const sigset_t *real = &event.context->uc_sigmask;
	return pretence >> event.number & 1 && sigismember(real, WITNESS) &&
	       !sigismember(real, event.number);
}

unsigned masks_pretence(void)
{
	return pretence;
}

void masks_inherit(unsigned inherited)
{
	pretence = inherited;
}
