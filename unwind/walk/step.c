// Choosing how to get from a frame to its caller.
#include "unwind/walk/step.h"

#include "base/text.h"

#define MAX_MISCOUNT 2 // words

void describe_frame(struct walker *w, const struct state *state, struct frame *frame)
{
	const struct arch *arch = w->arch;
	frame->pc = pc_of(w, state) & w->code_mask;
	frame->has_sp = register_is_known(&state->registers, arch->sp);
	frame->sp = state->registers.value[arch->sp];
	frame->method = (uint8_t)state->method;
	frame->step_back = state->interrupted ? 0 : (uint8_t)min_u64(arch->call_step, frame->pc);
	frame->module = running_module_at(w->binder, frame_address(frame));
	if (!frame->module && !state->interrupted) // a trampoline may be the first thing in one
		frame->module = bound_module_at(w->binder, frame->pc);
}

// A caller is looked up at the last byte of its call, which may be the last of its function.
const struct rule *rule_of(const struct frame *frame)
{
	const struct index *index = index_of(frame);
	return index ? index_rule(index, frame->pc - (frame->step_back > 0) - frame->module->base)
		     : NULL;
}

static const struct landmark *landmark_of(const struct frame *frame)
{
	const struct index *index = index_of(frame);
	if (!index)
		return NULL;
	uint64_t offset = frame->pc - frame->module->base;
	const struct landmark *landmark = index_landmark(index, offset);
	if (frame->step_back == 0 || (landmark && landmark->kind == LANDMARK_TRAMPOLINE))
		return landmark;
	landmark = index_landmark(index, offset - 1);
	return landmark && landmark->kind != LANDMARK_TRAMPOLINE ? landmark : NULL;
}

static bool is_outermost(const struct frame *frame, const struct landmark *landmark,
			 const struct rule *rule)
{
	switch (landmark->kind) {
	case LANDMARK_OUTERMOST:
		return true;
	case LANDMARK_ENTRY:
		return frame->module->is_main;
	case LANDMARK_THREAD_START:
		return frame->step_back > 0 &&
		       (!rule || rule_is_derived(rule) || rule->source == SOURCE_BREAKPAD);
	default:
		return false;
	}
}

bool frame_is_outermost(const struct frame *frame)
{
	const struct landmark *landmark = landmark_of(frame);
	const struct rule *rule = rule_of(frame);
	return (landmark && is_outermost(frame, landmark, rule)) ||
	       (rule && (rule->flags & RULE_OUTERMOST));
}

bool frame_is_trampoline(const struct frame *frame)
{
	const struct landmark *landmark = landmark_of(frame);
	const struct rule *rule = rule_of(frame);
	return (landmark && landmark->kind == LANDMARK_TRAMPOLINE &&
		landmark->trampoline != UNSEEN_TRAMPOLINE) ||
	       (rule && (rule->flags & RULE_SIGNAL_FRAME));
}

// NULL for one that is known only by its name.
static const struct trampoline *trampoline_of(const struct frame *frame,
					      const struct landmark *landmark)
{
	const struct arch *abi = frame->module->index->arch;
	return landmark->trampoline == UNSEEN_TRAMPOLINE
		       ? NULL
		       : &abi->trampolines[landmark->trampoline % abi->trampoline_count];
}

const struct rule *sole_rule_of(const struct frame *frame, bool *ends_stack)
{
	const struct landmark *landmark = landmark_of(frame);
	const struct rule *rule = rule_of(frame);
	if (!rule || rule_is_derived(rule) || rule->source == SOURCE_BREAKPAD ||
	    (rule->flags & RULE_SIGNAL_FRAME))
		return NULL;
	if (landmark && landmark->kind == LANDMARK_TRAMPOLINE) {
		const struct trampoline *trampoline = trampoline_of(frame, landmark);
		*ends_stack = trampoline && trampoline->starts_stack &&
			      frame->pc - frame->module->base != landmark->start;
		return *ends_stack ? rule : NULL;
	}
	*ends_stack =
		(rule->flags & RULE_OUTERMOST) || (landmark && is_outermost(frame, landmark, rule));
	return rule;
}

// The vDSO calls nothing outside itself, so what returns to it from outside is a signal handler.
// Reporters list it, and leave out its code.
static bool is_in_unseen_vdso(const struct walker *w, const struct frame *frame,
			      const struct state *from)
{
	static const char *const names[] = { "linux-vdso", "linux-gate", "[vdso]", "vdso.so" };
	if (!frame->module || frame->module->index || frame->step_back == 0 ||
	    from->callee == frame->module || memory_at(&w->snapshot->memory, frame->pc).size > 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_start_with(bytes_of_string(text_base_name(frame->module->path)),
				     names[i]))
			return true;
	return false;
}

// Nothing called a trampoline, so its pc is exact.
static enum stop_reason leave_trampoline(struct walker *w, const struct trampoline *trampoline,
					 uint64_t into, struct frame *frame,
					 const struct state *from, struct state *to)
{
	enum stop_reason result = trampoline && trampoline->starts_stack
					  ? STOP_END_OF_STACK
					  : step_through_signal(w, trampoline, into, from, to);
	if (trampoline ? into == 0 : result == KEEP_WALKING)
		frame->step_back = 0;
	return result;
}

enum stop_reason step_by_knowledge(struct walker *w, struct frame *frame, const struct state *from,
				   struct state *to)
{
	const struct arch *arch = w->arch;
	const struct landmark *landmark = landmark_of(frame);
	const struct rule *rule = rule_of(frame);
	if (landmark && is_outermost(frame, landmark, rule))
		return STOP_END_OF_STACK;

	// The kernel's layout comes before a trampoline's own rule, which may restore only part.
	const struct trampoline *trampoline = NULL;
	uint64_t into = 0;
	bool is_marked = rule && (rule->flags & RULE_SIGNAL_FRAME);
	if (landmark && landmark->kind == LANDMARK_TRAMPOLINE &&
	    landmark->trampoline == UNSEEN_TRAMPOLINE) {
		if (!is_marked && leave_trampoline(w, NULL, 0, frame, from, to) == KEEP_WALKING)
			return KEEP_WALKING;
	} else if (landmark && landmark->kind == LANDMARK_TRAMPOLINE) {
		trampoline = trampoline_of(frame, landmark);
		into = frame->pc - frame->module->base - landmark->start;
	} else if (!rule) {
		trampoline = trampoline_in_memory(w, frame->pc, from->interrupted, &into);
	}
	// SFrame marks a trampoline without saying how to leave it.
	if (trampoline || (is_marked && rule->cfa.kind == RECIPE_UNKNOWN) ||
	    (!rule && is_in_unseen_vdso(w, frame, from)))
		return leave_trampoline(w, trampoline, into, frame, from, to);
	if (!rule)
		return STOP_NO_UNWIND_INFO;
	if (is_marked)
		frame->step_back = 0;

	enum stop_reason result = rule->source == SOURCE_BREAKPAD
					  ? step_by_breakpad_rule(w, rule, frame, from, to)
					  : step_by_rule(w, rule, frame->module, from, to);
	bool leads_to_zero = result == KEEP_WALKING && !to->interrupted &&
			     (to->registers.value[arch->pc] & w->code_mask) == 0;
	if (!leads_to_zero)
		return result;
	return (landmark && landmark->kind >= LANDMARK_THREAD_START) ||
			       (!from->is_a_guess &&
				is_bottom_of_stack(w, frame, to->registers.value[arch->sp]))
		       ? STOP_END_OF_STACK
		       : result;
}

// Whether the snapshot itself left out what the rule starts from, through no fault of the rule.
static bool lacks_a_register(const struct rule *rule, const struct state *from)
{
	return rule && from->method == BY_CONTEXT &&
	       ((rule->cfa.kind == RECIPE_REGISTER &&
		 !register_is_known(&from->registers, rule->cfa.base)) ||
		(rule->return_register < MAX_REGISTERS &&
		 !register_is_known(&from->registers, rule->return_register)));
}

static bool rests_on_a_guess(const struct walker *w, const struct rule *rule,
			     const struct state *from)
{
	return from->is_a_guess || (from->fp_is_a_guess && !rule_starts_from(rule, w->arch->sp)) ||
	       (rule && (rule->flags & RULE_DOUBTFUL));
}

static bool is_borne_out(struct walker *w, const struct frame *frame, const struct state *to)
{
	return to->interrupted || call_fit(w, frame, pc_of(w, to)) >= FIT_UNSEEN;
}

// A JIT's tables lay in memory that the program could overwrite, and may be of code that has gone.
static bool has_jit_missed(struct walker *w, const struct frame *frame, enum stop_reason result,
			   const struct state *to)
{
	return module_is_generated(frame->module) &&
	       (result != KEEP_WALKING || to->method >= SOURCE_COUNT ||
		(!to->interrupted && (is_nowhere(w, pc_of(w, to) & w->code_mask) ||
				      to->registers.value[w->arch->sp] < frame->sp)));
}

// Whether it could be code that was made as the program ran, which snapshots seldom list.
static bool may_be_generated(struct walker *w, const struct state *to)
{
	uint64_t pc = pc_of(w, to) & w->code_mask;
	return !is_nowhere(w, pc) && memory_at(&w->snapshot->memory, pc).size == 0;
}

// A rough rule that leads to no known code has probably missed, unless it is exact in a function's
// body and the frame is at a call.
static bool has_missed(struct walker *w, const struct rule *rule, enum stop_reason result,
		       const struct state *from, const struct state *to)
{
	return rule && (rule->flags & RULE_ROUGH) &&
	       (result != KEEP_WALKING || from->interrupted || (rule->flags & RULE_SEARCHES) ||
		!may_be_generated(w, to));
}

// A derived rule that finds no return address is either a little out, or has met a smashed stack.
// So another way is believed only if it ends close by, or short of there at a call to this
// function.
static void mend_derived_step(struct walker *w, const struct frame *frame, const struct state *from,
			      struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t slack = MAX_MISCOUNT * (uint64_t)arch->register_size;
	struct state other;
	if (!step_by_convention(w, frame, from, &other) &&
	    step_by_scan(w, frame, from, UINT64_MAX, &other) < PLAUSIBLE)
		return;
	enum call_fit fit = call_fit(w, frame, pc_of(w, &other));
	uint64_t apart = other.registers.value[arch->sp] - to->registers.value[arch->sp];
	if (apart + slack <= 2 * slack ? fit >= FIT_POSSIBLE
				       : fit == FIT_EXACT && (int64_t)apart < 0)
		*to = other;
}

// The rule itself may be sound, and only a register that it starts from be in doubt.
static bool step_by_mending_start(struct walker *w, const struct rule *rule,
				  const struct frame *frame, const struct state *from,
				  struct state *to)
{
	unsigned base = rule->cfa.base;
	if (rule->cfa.kind != RECIPE_REGISTER || base >= w->arch->register_count || !frame->has_sp)
		return false;
	if (base == w->arch->sp && from->sp_is_a_guess)
		return step_by_sliding(w, rule, frame, from, to);
	if (base != w->arch->sp)
		return (!register_is_known(&from->registers, base) || from->fp_is_a_guess) &&
		       step_by_finding_register(w, rule, base, frame, from, to);
	const struct recipe *link = rule_recipe(rule, rule->return_register);
	return link && link->kind == RECIPE_REGISTER && link->base < w->arch->register_count &&
	       !register_is_known(&from->registers, link->base) &&
	       step_by_finding_register(w, rule, link->base, frame, from, to);
}

enum stop_reason step(struct walker *w, struct frame *frame, const struct state *from,
		      struct state *to)
{
	enum stop_reason result = step_by_knowledge(w, frame, from, to);
	bool jit_has_missed = has_jit_missed(w, frame, result, to);
	if (result == KEEP_WALKING && to->method < SOURCE_COUNT && to->method != SOURCE_BREAKPAD &&
	    !from->is_a_guess && !from->fp_is_a_guess && !jit_has_missed)
		return result;
	const struct rule *rule = rule_of(frame);
	bool is_shaky = rests_on_a_guess(w, rule, from) || has_missed(w, rule, result, from, to) ||
			jit_has_missed;
	if (!rule && !from->interrupted && is_continuation(frame->module, frame->pc))
		frame->step_back = 0;
	if (result == KEEP_WALKING && is_borne_out(w, frame, to))
		return result;
	if (result == KEEP_WALKING && !is_shaky) {
		if (rule && rule_is_derived(rule))
			mend_derived_step(w, frame, from, to);
		return result;
	}
	if (result == STOP_END_OF_STACK || result == STOP_FRAME_LIMIT ||
	    (result == STOP_MEMORY_MISSING && !is_shaky))
		return result;

	// With nothing better to be found, a rough rule may have been right after all.
	bool has_fallback = result == KEEP_WALKING && rule && (rule->flags & RULE_ROUGH) &&
			    !rests_on_a_guess(w, rule, from) && may_be_generated(w, to);
	if (is_end_of_chain(w, frame, from))
		return STOP_END_OF_STACK;
	if (rule && (rule->flags & RULE_SEARCHES) && frame->has_sp &&
	    step_by_sliding(w, rule, frame, from, to))
		return KEEP_WALKING;
	if (rule && !from->interrupted && step_by_mending_start(w, rule, frame, from, to))
		return KEEP_WALKING;
	if (!from->interrupted && step_from_bare_handler(w, frame, from, to))
		return KEEP_WALKING;
	if (step_by_convention(w, frame, from, to))
		return KEEP_WALKING;
	// From a pc that is in no code, a scan would only paper over whatever smashed the stack. So
	// might it past a rule that found no return address.
	enum verdict needed = result == KEEP_WALKING ? PLAUSIBLE : DOUBTFUL;
	enum verdict scanned = is_code(w, frame_address(frame))
				       ? step_by_scan(w, frame, from, UINT64_MAX, to)
				       : REJECTED;
	uint64_t sound_at = scanned == CONVINCING
				    ? to->registers.value[w->arch->sp] - w->arch->register_size
				    : UINT64_MAX;
	if ((!index_of(frame) && step_off_alternate_stack(w, frame, sound_at, to)) ||
	    scanned >= needed)
		return KEEP_WALKING;
	if (has_fallback)
		return step_by_knowledge(w, frame, from, to);
	return lacks_a_register(rule, from) ? STOP_MEMORY_MISSING
	       : result == KEEP_WALKING	    ? STOP_BAD_UNWIND_INFO
					    : result;
}
