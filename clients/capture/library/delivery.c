#include "clients/capture/library/delivery.h"

#include "clients/capture/library/crash.h"
#include "clients/capture/library/dispositions.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/masks.h"
#include "clients/capture/library/own_memory.h"
#include "clients/capture/library/registers.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define RED_ZONE 128
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define MAX_HANDLER_DEPTH MIB
#define ABORT_DEPTH KIB // from the system call in raise, up to abort's frame
// How far into abort its call of raise may be. No build's abort is shorter than this.
#ifdef __GLIBC__
#define ABORT_REACH 352
#else
#define ABORT_REACH 48
#endif

// Lies on the stack for as long as the program's handler runs.
struct delivery {
	const struct delivery *self;
	struct signal_event event;
};

// The innermost one. A handler that leaves by longjmp does not take it away.
static THREAD_LOCAL struct handling {
	const struct delivery *delivery;
	bool blocks_sigsegv; // as far as the program knows
} handling;

static bool was_sent(const siginfo_t *info)
{
	return info->si_code <= 0;
}

static bool was_sent_by_self(const siginfo_t *info)
{
	return was_sent(info) && info->si_pid == getpid();
}

static bool is_on_alternate_stack(const ucontext_t *context, uintptr_t address)
{
	return address - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size;
}

// The delivery whose handler this signal interrupted, or NULL.
static const struct delivery *enclosing(const ucontext_t *context)
{
	uintptr_t sp = registers_stack_pointer(context), at = (uintptr_t)handling.delivery;
	bool above = at >= sp && at - sp < MAX_HANDLER_DEPTH &&
		     is_on_alternate_stack(context, at) == is_on_alternate_stack(context, sp);
	bool intact =
		above && own_memory_is_readable(at) && handling.delivery->self == handling.delivery;
	return intact ? handling.delivery : NULL;
}

const struct signal_event *delivery_in_progress(const ucontext_t *context)
{
	const struct delivery *delivery = enclosing(context);
	return delivery ? &delivery->event : NULL;
}

// On arm64 the top of a saved address may hold a signature.
static bool returns_into_abort(uintptr_t address)
{
	uint64_t offset = (address - libc_abort_address()) & ADDRESS_MASK;
	return offset > 0 && offset <= ABORT_REACH;
}

static bool has_abort_on_stack(struct signal_event event)
{
	uintptr_t sp = registers_stack_pointer(event.context), word;
	for (uintptr_t at = sp; at - sp < ABORT_DEPTH; at += sizeof word)
		if (own_memory_read(NULL, at, &word, sizeof word) == sizeof word &&
		    returns_into_abort(word))
			return true;
	return returns_into_abort(registers_link(event.context));
}

// If a handler returns, abort restores the default action out of our sight and raises again, so it
// must be known by the stack. That is proof only once: a program that outlives an abort, by longjmp
// or as the parent of a child of vfork, has the address lying about from then on.
static bool is_first_abort(struct signal_event event)
{
	static atomic_bool seen;
	return event.number == SIGABRT && event.info->si_code == SI_TKILL &&
	       was_sent_by_self(event.info) && has_abort_on_stack(event) &&
	       !atomic_exchange(&seen, true);
}

// Whether the kernel could have put this signal's frame on the stack that it interrupted.
static bool interrupted_stack_has_room(const ucontext_t *context)
{
	uintptr_t sp = registers_stack_pointer(context);
	if (!is_on_alternate_stack(context, (uintptr_t)context) ||
	    is_on_alternate_stack(context, sp))
		return true;
	uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
	return own_memory_try_writing(sp - RED_ZONE - (top - (uintptr_t)context));
}

static bool is_pending(int number)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, number);
}

static void take_default_action(struct signal_event event, const struct delivery *outer,
				bool aborting)
{
	// The kernel spares a container's first process the signals that it does not handle.
	if (was_sent(event.info) && getpid() == 1 && !aborting)
		return;
	// A handler that gives up raises its signal again, but the first one has the facts.
	bool again = outer && outer->event.number == event.number && was_sent_by_self(event.info);
	crash_report(again ? outer->event : event);
	crash_finish(event);
}

// SIGSEGV is blocked in its own handler, where a second one would kill without a word. So it is
// let through, and this keeps the program's belief. Only an alternate stack shows for certain
// whether the handler is still running.
static bool pretend_to_block(struct signal_event event, const struct delivery *delivery)
{
	if (event.number != SIGSEGV || !is_on_alternate_stack(event.context, (uintptr_t)delivery))
		return false;
	sigset_t one, before;
	sigemptyset(&one);
	sigaddset(&one, SIGSEGV);
	kernel_sigmask(SIG_UNBLOCK, &one, &before);
	return sigismember(&before, SIGSEGV);
}

void delivery_note_mask(int how, const sigset_t *set)
{
	if (how == (sigismember(set, SIGSEGV) ? SIG_UNBLOCK : SIG_SETMASK))
		handling.blocks_sigsegv = false;
}

// Returns the handler's errno.
static int call_handler(void (*handler)(int), struct signal_event event, int error)
{
	// The handler may change what it is given, and a later report needs the original.
	siginfo_t info = *event.info;
	struct delivery delivery = { &delivery, event };
	struct handling outer = handling;
	handling = (struct handling){ &delivery, pretend_to_block(event, &delivery) };
	errno = error;
	// As the kernel does, whichever kind of function it is.
	((void (*)(int, siginfo_t *, void *))(void *)handler)(event.number, &info, event.context);
	handling = outer;
	return errno;
}

void delivery_handle(int number, siginfo_t *info, void *context)
{
	int error = errno;
	struct signal_event event = { number, info, context };
	const struct delivery *outer = enclosing(context);
	bool blocked = number == SIGSEGV && outer && handling.blocks_sigsegv;
	if (was_sent(info) && (blocked || masks_would_block(event))) {
		signal_event_postpone(event);
		errno = error;
		return;
	}
	bool aborting = is_first_abort(event);
	struct disposition wish = disposition_use(number);
	bool undeliverable = blocked || (number == SIGSEGV && !(wish.flags & SA_ONSTACK) &&
					 !interrupted_stack_has_room(context));
	if (wish.handler == SIG_IGN) {
		if (!was_sent(info) || aborting)
			take_default_action(event, NULL, aborting);
	} else if (wish.handler == SIG_DFL || undeliverable) {
		take_default_action(event, outer, aborting);
	} else {
		error = call_handler(wish.handler, event, error);
		if (crash_is_finished(event))
			return;
		disposition_refresh(number);
		bool gave_up = disposition_of(number).handler == SIG_DFL && is_pending(number);
		if (gave_up || aborting)
			take_default_action(event, NULL, aborting);
	}
	errno = error;
}
