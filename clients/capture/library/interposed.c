// The functions of libc that the library takes the place of, when it is linked or preloaded.
#include "clients/capture/library/interposed.h"

#include "clients/capture/library/alternate_stack.h"
#include "clients/capture/library/delivery.h"
#include "clients/capture/library/dispositions.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/masks.h"
#include "clients/capture/library/reserve.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

static atomic_bool engaged, loaded;

void interposed_engage(void)
{
	engaged = true;
}

void interposed_finish_loading(void)
{
	loaded = true;
}

// Other libraries' constructors run before ours, and may start threads.
static bool is_engaged(void)
{
	return engaged || (!loaded && secure_getenv("UNSPOOL_SPOOL"));
}

static int change_action(int number, const struct sigaction *action, struct sigaction *old)
{
	return (is_engaged() ? dispositions_change : libc_sigaction)(number, action, old);
}

// libc's headers name the parameters with underscores.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	return change_action(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = (int)flags }, old;
	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	return change_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
#ifdef __GLIBC__
	if (!is_engaged() ||
	    !disposition_is_watched(number)) // its other name, which knows of siginterrupt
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
	if (!is_engaged())
		return libc_sigmask(how, set, old);
	if (set)
		delivery_note_mask(how, set);
	return masks_change(how, set, old);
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
	masks_inherit(start.mask_pretence);
	alternate_stack_adopt(stack);
	return start.routine(start.argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			    void *(*routine)(void *), void *argument)
{
	struct alternate_stack *stack = is_engaged() ? alternate_stack_get() : NULL;
	if (!stack)
		return libc_pthread_create(thread, attributes, routine, argument);
	*stack = (struct alternate_stack){ routine, argument, masks_pretence() };
	int error = libc_pthread_create(thread, attributes, start_thread_prepared, stack);
	if (error)
		alternate_stack_release(stack);
	return error;
}

// The kernel holds every address against the limit, even one that has no memory behind it.
EXPORTED int mlockall(int flags)
{
	bool had_reserve = reserve_release();
	int result = libc_mlockall(flags), error = errno;
	if (had_reserve)
		reserve_take();
	errno = error;
	return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
