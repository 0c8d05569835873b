// The stacks on which signals are handled when a thread's own has overflowed. Any thread may call
// these, but not from a signal handler.
#pragma once

struct alternate_stack {
	// For whoever creates a thread, to tell it what to run.
	void *(*routine)(void *);
	void *argument;
	unsigned mask_pretence;
};

// NULL if there is no memory. The caller must release it, or have a thread adopt it.
struct alternate_stack *alternate_stack_get(void);
void alternate_stack_release(struct alternate_stack *stack);

// The calling thread owns it until it ends, unless it has one already. Returns 0 or an errno.
int alternate_stack_adopt(struct alternate_stack *stack);
