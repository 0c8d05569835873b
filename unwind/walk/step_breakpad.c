// Applying a rule from a Breakpad file, which may be only roughly true.
#include "unwind/walk/step.h"

#define SEARCHED_WORDS 4

// The format has no way to say that a function has no caller. What is left of such a rule says that
// the return address is still in the link register, which no caller's is.
static bool was_outermost(const struct walker *w, const struct rule *rule, const struct state *from)
{
	const struct registers *r = &from->registers;
	return !from->interrupted && !from->is_a_guess && rule->return_register == w->arch->link &&
	       !rule_recipe(rule, rule->return_register) && register_is_known(r, w->arch->fp) &&
	       r->value[w->arch->fp] == 0;
}

// A system call may have returned and yet have left its own return address on top of the stack.
static bool is_leftover(const struct walker *w, const struct frame *frame, const struct state *from,
			const struct state *to)
{
	return from->interrupted && pc_of(w, to) == frame->pc &&
	       to->registers.value[w->arch->sp] == frame->sp + w->arch->register_size;
}

// The sizes that the rule counts by leave out any padding, so the format has its reader search.
static bool search_upwards(struct walker *w, const struct rule *rule, const struct frame *frame,
			   const struct state *from, struct state *to)
{
	struct state slid = *from, found;
	for (uint64_t n = 0; n < SEARCHED_WORDS; n++) {
		register_set(&slid.registers, w->arch->sp, frame->sp + n * w->arch->register_size);
		if (step_by_rule(w, rule, frame->module, &slid, &found) != KEEP_WALKING)
			return false;
		if (call_fit(w, frame, pc_of(w, &found)) >= FIT_UNSEEN &&
		    !is_leftover(w, frame, from, &found)) {
			*to = found;
			return true;
		}
	}
	return false;
}

enum stop_reason step_by_breakpad_rule(struct walker *w, const struct rule *rule,
				       const struct frame *frame, const struct state *from,
				       struct state *to)
{
	if (was_outermost(w, rule, from))
		return STOP_END_OF_STACK;
	enum stop_reason result = step_by_rule(w, rule, frame->module, from, to);
	if (result == KEEP_WALKING && pc_of(w, to) == 0 &&
	    platform_starts_threads_in(w->platform, frame->module))
		return STOP_END_OF_STACK;
	if ((rule->flags & RULE_SEARCHES) && frame->has_sp &&
	    search_upwards(w, rule, frame, from, to))
		return KEEP_WALKING;

	// At a function's entry, the frame that the rule speaks of is yet to be made.
	struct state fresh;
	if ((rule->flags & RULE_ROUGH) && !(rule->flags & RULE_SIGNAL_FRAME) &&
	    step_from_entry(w, frame, from, &fresh) &&
	    (result != KEEP_WALKING || pc_of(w, &fresh) != pc_of(w, to))) {
		*to = fresh;
		return KEEP_WALKING;
	}
	return result;
}
