#include "clients/capture/stacks.h"

#include "clients/capture/signal_frame.h"

#define CODE_MARGIN 128
#define MAX_STACK (256 * MIB)
#define MAX_UNBOUNDED_STACK MIB
#define MIN_STACK (16 * KIB)
#define MAX_OVERSHOOT (64 * MIB) // how far one huge frame may carry sp below its stack
#define MAX_NESTED_HANDLERS 64

static struct range code_around(const struct address_space *space, uint64_t pc)
{
	const struct mapping *code = mapping_at(space, pc);
	if (!code || !code->readable)
		return (struct range){ 0 };
	return (struct range){ pc - min_u64(CODE_MARGIN, pc - code->range.start),
			       pc + min_u64(CODE_MARGIN, code->range.end - pc) };
}

static bool has_guard(const struct address_space *space, const struct mapping *stack)
{
	const struct mapping *below = mapping_at(space, stack->range.start - 1);
	return below && mapping_is_guard(below);
}

// A mapping may hold more than the stack: the kernel merges neighbours, and coroutines' stacks
// are often carved from the heap.
static uint64_t stack_top(const struct address_space *space, const struct mapping *home,
			  uint64_t start, uint64_t thread_pointer)
{
	struct range rest = { start, home->range.end };
	if (range_holds(rest, space->secrets.start))
		return space->secrets.start;
	if (range_holds(rest, thread_pointer)) // libc keeps a thread's own data above its stack
		return thread_pointer;
	if (has_guard(space, home))
		return rest.end;
	return min_u64(rest.end, add_saturating(start, MAX_UNBOUNDED_STACK));
}

// After an overflow, sp is in the guard or the gap below its stack.
static struct range stack_from(const struct address_space *space, uint64_t sp,
			       uint64_t thread_pointer)
{
	const struct mapping *home = readable_mapping_from(space, sp);
	if (!home || !home->writable || home->range.start > add_saturating(sp, MAX_OVERSHOOT))
		return (struct range){ 0 };
	uint64_t start = max_u64(sp - min_u64(sp, space->cpu->layout->red_zone), home->range.start);
	return (struct range){ start, stack_top(space, home, start, thread_pointer) };
}

// Finds the signal frame through which the thread came onto an alternate stack.
static bool find_stack_switch(const struct address_space *space, struct range whole,
			      struct signal_frame *frame)
{
	struct range stack = whole;
	for (int i = 0; i < MAX_NESTED_HANDLERS; i++) {
		if (!signal_frame_find(space->cpu, &space->memory, stack, frame))
			return false;
		if (!frame->names_stack) // so the one that it lies on is taken for it
			frame->alternate_stack = whole;
		if (range_holds(frame->alternate_stack, frame->address) &&
		    !range_holds(frame->alternate_stack, frame->interrupted.sp))
			return true;
		stack.start = frame->address + 1;
	}
	return false;
}

static struct range affordable(struct range stack, uint64_t budget)
{
	uint64_t allowed = min_u64(max_u64(budget, MIN_STACK), MAX_STACK);
	return (struct range){ stack.start,
			       stack.start + min_u64(stack.end - stack.start, allowed) };
}

static void charge(struct range *stack, uint64_t *budget)
{
	*stack = affordable(*stack, *budget);
	*budget -= min_u64(stack->end - stack->start, *budget);
}

struct thread_memory thread_memory_choose(const struct address_space *space,
					  const struct capture_thread *thread, uint64_t *budget)
{
	uint64_t thread_pointer =
		thread->thread_pointer ?: capture_thread_pointer(space->cpu, &thread->registers);
	struct thread_memory wanted = {
		.stack = stack_from(space, capture_sp(space->cpu, &thread->registers),
				    thread_pointer),
		.code = code_around(space, capture_pc(space->cpu, &thread->registers)),
	};
	struct signal_frame frame;
	if (find_stack_switch(space, affordable(wanted.stack, *budget), &frame)) {
		wanted.stack.end = min_u64(wanted.stack.end, frame.alternate_stack.end);
		wanted.interrupted_stack = stack_from(space, frame.interrupted.sp, thread_pointer);
		wanted.interrupted_code = code_around(space, frame.interrupted.pc);
	}
	charge(&wanted.stack, budget);
	charge(&wanted.interrupted_stack, budget);
	return wanted;
}
