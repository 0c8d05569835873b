// The functions of libc that the library takes the place of, when it is linked or preloaded.
#include "clients/capture/library/alternate_stack.h"
#include "clients/capture/library/delivery.h"
#include "clients/capture/library/dispositions.h"
#include "clients/capture/library/libc.h"

#include <errno.h>

// libc's headers name the parameters with underscores.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return dispositions_change(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = (int)flags }, old;
	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	return dispositions_change(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
#ifdef __GLIBC__
	if (!disposition_is_watched(number)) // its other name, which knows of siginterrupt
		return ssignal(number, handler);
#endif
	return set_handler(number, handler, SA_RESTART);
}

#ifdef __GLIBC__
// What `signal` means in a program that is compiled as strict ISO C.
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}
#endif

static int change_mask(int how, const sigset_t *set, sigset_t *old)
{
	if (!set)
		return kernel_sigmask(how, NULL, old);
	sigset_t allowed;
	sigfillset(&allowed); // which leaves out libc's own signals
	if (how != SIG_UNBLOCK)
		unblock_faults_in(&allowed);
	sigandset(&allowed, &allowed, set);
	delivery_note_mask(how, set);
	return kernel_sigmask(how, &allowed, old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	return change_mask(how, set, old);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	int before = errno, error = change_mask(how, set, old) == 0 ? 0 : errno;
	errno = before;
	return error;
}

// It ends in a tail call, which on most CPUs keeps it out of backtraces.
static void *start_thread_prepared(void *stack)
{
	struct alternate_stack start = *(struct alternate_stack *)stack;
	alternate_stack_adopt(stack);
	return start.routine(start.argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			    void *(*routine)(void *), void *argument)
{
	struct alternate_stack *stack = alternate_stack_get();
	if (!stack)
		return libc_pthread_create(thread, attributes, routine, argument);
	*stack = (struct alternate_stack){ routine, argument };
	int error = libc_pthread_create(thread, attributes, start_thread_prepared, stack);
	if (error)
		alternate_stack_release(stack);
	return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
