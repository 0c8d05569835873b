#include "unwind/analysis/diagnosis.h"

#include "unwind/analysis/crash_reason.h"
#include "unwind/analysis/death_note.h"

#define NULL_PAGES (64 * KIB)	     // no system maps anything below this
#define STACK_PROBE_REACH (64 * KIB) // how far below sp code may touch the stack
#define LARGEST_FRAME GIB
#define SMALLEST_USUAL_STACK (512 * KIB)
#define LARGEST_USUAL_STACK (64 * MIB)

// The first whose words are in the crash's type counts.
static const struct {
	const char *words;
	enum cause cause;
} endings[] = {
	{ "DUMP_REQUESTED", CAUSE_REQUESTED },
	{ "Simulated Exception", CAUSE_REQUESTED },
	{ "EXCEPTION_STACK_OVERFLOW", CAUSE_STACK_OVERFLOW },
	{ "HEAP_CORRUPTION", CAUSE_HEAP_CORRUPTION },
	{ "HEAP_METADATA_CORRUPTION", CAUSE_HEAP_CORRUPTION },
	{ "STACK_COOKIE_CHECK_FAILURE", CAUSE_STACK_SMASHING },
	{ "RANGE_CHECK_FAILURE", CAUSE_BUFFER_OVERFLOW },
	{ "ASSERTION_FAILURE", CAUSE_ASSERTION },
	{ "C++ Exception", CAUSE_UNCAUGHT_EXCEPTION },
	{ "Uncaught NSException", CAUSE_UNCAUGHT_EXCEPTION },
	{ "Out of Memory", CAUSE_OUT_OF_MEMORY },
	{ "STATUS_NO_MEMORY", CAUSE_OUT_OF_MEMORY },
	{ "SIGABRT", CAUSE_ABORT },
	{ "FATAL_APP_EXIT", CAUSE_ABORT },
	{ "FAST_FAIL_", CAUSE_ABORT },
	{ "SI_TKILL", CAUSE_SIGNAL },
	{ "SI_QUEUE", CAUSE_SIGNAL },
	{ "SIGQUIT", CAUSE_SIGNAL },
	{ "SIGXCPU", CAUSE_SIGNAL },
	{ "SIGXFSZ", CAUSE_SIGNAL },
	{ "SIGPIPE", CAUSE_SIGNAL },
	{ "SIGTERM", CAUSE_SIGNAL },
	{ "FPE_INTDIV", CAUSE_DIVISION_BY_ZERO },
	{ "INT_DIVIDE_BY_ZERO", CAUSE_DIVISION_BY_ZERO },
	{ "EXC_I386_DIV", CAUSE_DIVISION_BY_ZERO },
	{ "SIGFPE", CAUSE_ARITHMETIC_ERROR },
	{ "EXC_ARITHMETIC", CAUSE_ARITHMETIC_ERROR },
	{ "EXCEPTION_FLT_", CAUSE_ARITHMETIC_ERROR },
	{ "EXCEPTION_INT_OVERFLOW", CAUSE_ARITHMETIC_ERROR },
	{ "BUS_ADRALN", CAUSE_MISALIGNED_ACCESS },
	{ "MISALIGNMENT", CAUSE_MISALIGNED_ACCESS },
	{ "BUS_ADRERR", CAUSE_BUS_ERROR },
	{ "IN_PAGE_ERROR", CAUSE_BUS_ERROR },
	{ "SIGBUS", CAUSE_BAD_ACCESS },
	{ "SIGSEGV", CAUSE_BAD_ACCESS },
	{ "ACCESS_VIOLATION", CAUSE_BAD_ACCESS },
	{ "EXC_BAD_ACCESS", CAUSE_BAD_ACCESS },
	{ "SIGILL", CAUSE_ILLEGAL_INSTRUCTION },
	{ "_INSTRUCTION", CAUSE_ILLEGAL_INSTRUCTION },
	{ "SIGTRAP", CAUSE_TRAP },
	{ "BREAKPOINT", CAUSE_TRAP },
	{ "SIGSYS", CAUSE_BAD_SYSTEM_CALL },
};

static enum cause cause_by_type(const char *type)
{
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (strstr(type, endings[i].words))
			return endings[i].cause;
	return CAUSE_UNKNOWN;
}

static struct diagnosis plainly(enum cause cause)
{
	return (struct diagnosis){ .cause = cause, .summary = cause_summary(cause) };
}

static struct diagnosis in_words(enum cause cause, const char *summary)
{
	return (struct diagnosis){ .cause = cause, .summary = summary };
}

// Without the fault's address there is only this to go by: the limits of stacks are powers of two,
// and the frames from `first` outwards fill one.
static bool fills_a_stack(const struct stack *stack, const struct frame *first)
{
	const struct frame *last = &stack->frames[stack->count - 1];
	uint64_t size = first->has_sp && last->has_sp ? last->sp - first->sp : 0;
	for (uint64_t limit = SMALLEST_USUAL_STACK; limit <= LARGEST_USUAL_STACK; limit *= 2)
		if (size >= limit - limit / 16 && size <= limit + limit / 16)
			return true;
	return false;
}

static bool seems_to_overflow(const struct calls *calls, const struct delivery *d)
{
	return calls->count > 0 && fills_a_stack(calls->stack, calls->items[d->handler_end].frame);
}

static const struct diagnosis probable_overflow = {
	.cause = CAUSE_STACK_OVERFLOW,
	.summary = "The stack has probably overflowed: it is as large as a stack's usual limit",
};

// The address is just below sp, or in the innermost frame. An overrun that runs off the top of the
// stack is near sp too, but above that frame.
static bool is_past_stack_end(const struct snapshot *s, const struct stack *stack)
{
	const struct frame *frame = &stack->frames[0];
	uint64_t address = s->fault_address;
	if (!frame->has_sp || address < NULL_PAGES)
		return false;
	if (address <= frame->sp)
		return frame->sp - address <= STACK_PROBE_REACH;
	if (stack->count > 1 && stack->frames[1].has_sp)
		return address < stack->frames[1].sp && address - frame->sp < LARGEST_FRAME;
	return address - frame->sp < STACK_PROBE_REACH &&
	       memory_at(&s->memory, frame->sp).size == 0;
}

static struct diagnosis diagnose_address(const struct snapshot *s, const struct stack *stack,
					 const char *type)
{
	uint64_t address = s->fault_address;
	if (stack->count > 0 && stack->frames[0].pc == address)
		return address < NULL_PAGES
			       ? in_words(CAUSE_BAD_JUMP, "The program called or jumped through a "
							  "null pointer")
			       : plainly(CAUSE_BAD_JUMP);
	if (address < NULL_PAGES)
		return plainly(CAUSE_NULL_DEREFERENCE);
	if (stack->count > 0 && is_past_stack_end(s, stack))
		return plainly(CAUSE_STACK_OVERFLOW);
	bool is_forbidden = strstr(type, "SEGV_ACCERR") || strstr(type, "PROTECTION_FAILURE");
	if ((is_forbidden || strstr(type, "VIOLATION_WRITE")) && snapshot_module_at(s, address))
		return plainly(CAUSE_READ_ONLY_WRITE);
	if (is_forbidden)
		return in_words(CAUSE_BAD_ACCESS, "The program used memory in a way that its "
						  "protection forbids");
	return strstr(type, "SEGV_MAPERR")
		       ? in_words(CAUSE_BAD_ACCESS,
				  "The program used an address where nothing is mapped")
		       : plainly(CAUSE_BAD_ACCESS);
}

static struct diagnosis diagnose_fault(const struct snapshot *s, const struct calls *calls,
				       const struct delivery *d, const char *type)
{
	struct diagnosis found = crash_has_address(s) ? diagnose_address(s, calls->stack, type)
				 : seems_to_overflow(calls, d) ? probable_overflow
							       : plainly(CAUSE_BAD_ACCESS);
	if (found.cause == CAUSE_STACK_OVERFLOW)
		return found;
	if (d->cause) // some programs end themselves by writing to a null pointer
		return plainly(d->cause);
	return d->helpers_cause == CAUSE_HEAP_CORRUPTION
		       ? in_words(CAUSE_HEAP_CORRUPTION,
				  "The allocator faulted, so the heap is corrupt or it was given a "
				  "bad pointer")
		       : found;
}

// Code 0 marks a signal from kill(), and is also what old versions of Breakpad left for a fault.
// Those gave their reports no ids.
static bool was_sent_by_kill(const struct snapshot *s)
{
	return s->ending == ENDING_SIGNAL && s->has_code && s->code == 0 &&
	       (!s->has_fault_address || s->report_id);
}

static struct diagnosis diagnose_raised(const struct snapshot *s, const struct calls *calls,
					const struct delivery *d, enum cause by_type,
					const char *reported)
{
	struct death_note note = death_note_of(s, calls, d, reported);
	if (d->handler_end > 0 && d->cause != CAUSE_STACK_OVERFLOW && seems_to_overflow(calls, d))
		return probable_overflow;
	// abort() never uses kill(). A watchdog does, and may find the program anywhere.
	if (was_sent_by_kill(s) && d->machinery_end == 0 && !note.text)
		return plainly(CAUSE_SIGNAL);
	enum cause by_frames = d->cause;
	if (!by_frames && by_type == CAUSE_ABORT)
		by_frames = d->helpers_cause;
	struct diagnosis found = plainly(note.cause ?: by_frames ?: by_type);
	if (d->handler_end > 0 && found.cause == by_type)
		found.summary = "A signal's handler ended the program; the frames beneath it show "
				"where the signal arrived";
	found.message = note.text;
	return found;
}

static struct diagnosis diagnose_ending(const struct snapshot *s, const struct calls *calls,
					const struct delivery *d, const char *reported)
{
	const char *type = crash_type(s) ?: "";
	enum cause by_type = cause_by_type(type);
	if (by_type != CAUSE_ABORT && was_sent_by_kill(s))
		by_type = CAUSE_SIGNAL;
	switch (by_type) {
	case CAUSE_BAD_ACCESS:
		return diagnose_fault(s, calls, d, type);
	case CAUSE_SIGNAL: // unless a handler raised it again, it came from outside
		return d->handler_end > 0 && call_action(calls->items) != ACTION_KEEP
			       ? diagnose_raised(s, calls, d, by_type, NULL)
			       : plainly(by_type);
	case CAUSE_UNKNOWN:
	case CAUSE_ABORT:
	case CAUSE_TRAP:
	case CAUSE_ILLEGAL_INSTRUCTION:
		return diagnose_raised(s, calls, d, by_type, reported);
	default:
		return plainly(by_type);
	}
}

struct diagnosis diagnose(const struct snapshot *s, const struct calls *calls,
			  const struct delivery *d, const char *reported)
{
	struct diagnosis found = diagnose_ending(s, calls, d, reported);
	if (!reported || found.message)
		return found;
	// Firefox says why it gives up, and then does so by writing to a null pointer.
	struct death_note note = death_note_of(s, calls, d, reported);
	if (note.text && found.cause == CAUSE_NULL_DEREFERENCE)
		found = note.cause ? plainly(note.cause)
				   : in_words(CAUSE_ABORT, "The program gave a reason, and ended "
							   "itself by using a null pointer");
	found.message = note.text;
	return found;
}
