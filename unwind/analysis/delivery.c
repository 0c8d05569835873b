#include "unwind/analysis/delivery.h"

#include "unwind/analysis/crash_reason.h"

#define MAX_HOOK_DEPTH 32 // calls, from one piece of machinery to the next

static bool was_interrupted(const struct calls *calls, size_t i)
{
	const struct frame *frame = calls->items[i].frame;
	bool is_guessed = frame->method == BY_SCAN && frame->step_back == 0;
	return (frame->method == BY_SIGNAL_FRAME || is_guessed) && i > 0 &&
	       frame != calls->items[i - 1].frame;
}

// Without libstdc++'s names there is only this to know std::terminate by: the library calls a
// function of the program's, on behalf of another. At the start of a thread there is no other.
static bool may_have_called_hook(const struct calls *calls, size_t i)
{
	const struct call *call = &calls->items[i], *end = calls->items + calls->count;
	if (i == 0 || !module_is_libstdcxx(call->frame->module) || call->frame->module->index ||
	    !call[-1].callee->name || !call_is_suspect(&call[-1]))
		return false;
	while (call < end && !call_is_suspect(call))
		call++;
	return call < end && !call->is_trace;
}

// Machinery calls the program's own hooks, such as a terminate handler or a handler for SIGSEGV,
// and those that go on to abort are part of it. One that faults, or fails an assertion, has a bug
// of its own.
static void pass_machinery(const struct snapshot *s, const struct calls *calls, struct delivery *d)
{
	bool has_faulted = !crash_was_raised(s) && calls->count > 0 &&
			   call_action(calls->items) != ACTION_MACHINERY;
	bool is_in_hook = false;
	for (size_t i = 0; i < calls->count && i <= d->machinery_end + MAX_HOOK_DEPTH; i++) {
		const struct call *call = &calls->items[i];
		bool is_machinery = call_action(call) == ACTION_MACHINERY;
		if (is_in_hook && (has_faulted || d->cause))
			return;
		if (was_interrupted(calls, i)) {
			d->handler_end = d->machinery_end = i;
			is_in_hook = false;
		}
		// A scan may have found what some earlier call left behind.
		if (is_in_hook && call->frame->method == BY_SCAN && is_machinery)
			return;
		if (is_machinery) {
			d->machinery_end = i + 1;
			d->cause = call->callee->rule->cause ?: d->cause;
		}
		if (is_in_hook && may_have_called_hook(calls, i))
			d->machinery_end = i + 1;
		is_in_hook = d->machinery_end <= i && (is_in_hook || call_is_suspect(call));
	}
}

struct delivery delivery_of(const struct snapshot *s, const struct calls *calls)
{
	struct delivery d = { 0 };
	pass_machinery(s, calls, &d);
	for (d.culprit = d.machinery_end;
	     d.culprit < calls->count && !call_is_suspect(&calls->items[d.culprit]); d.culprit++) {
		const struct grouping_rule *rule = calls->items[d.culprit].callee->rule;
		if (rule && rule->cause)
			d.helpers_cause = rule->cause;
	}
	return d;
}
