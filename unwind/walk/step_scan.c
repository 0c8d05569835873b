// The last resort: searching the stack for a return address.
//
// A stack is littered with the return addresses of calls that ended long ago, and each follows a
// call just as the true one does. Two things tell them apart. A direct call names its callee. And
// a walk from a stale address either breaks down, or comes to the true one from the wrong function.
#include "unwind/walk/step.h"

#define MAX_LOOKAHEAD 256
#define MAX_SAVED_DEPTH 32 // words
#define MAX_PUSHED_DEPTH 7 // words: a return address, and the registers pushed after it
#define MAX_FIRST_FRAME 256
#define MAX_BLIND_DEPTH 256 // words
#define FUNCTION_ALIGNMENT 16
#define HEADERS_SIZE (4 * KIB)

// Either the callee left fp alone, or it saved it in the usual place.
static void guess_frame_pointer(struct walker *w, const struct state *from, uint64_t slot,
				struct state *to)
{
	const struct arch *arch = w->arch;
	const struct frame_record *record = arch->frame_records;
	uint64_t fp = from->registers.value[arch->fp], word;
	bool is_kept = register_is_known(&from->registers, arch->fp) && fp > slot &&
		       read_word(w, fp, &word);
	to->fp_is_a_guess =
		is_kept ||
		(record &&
		 read_word(w, slot + (uint64_t)(record->saved_fp - record->return_address), &fp) &&
		 fp > slot);
	if (to->fp_is_a_guess)
		register_set(&to->registers, arch->fp, fp);
}

static struct state state_returned_to(struct walker *w, const struct state *from, uint64_t slot,
				      uint64_t return_address)
{
	const struct arch *arch = w->arch;
	struct state to = { .method = BY_SCAN, .is_a_guess = true };
	// Unless the call pushed it or the ABI gives it a place, more of the frame may lie above.
	to.sp_is_a_guess = arch->link != NO_REGISTER && !arch->back_chain_link;
	register_set(&to.registers, arch->pc, return_address);
	register_set(&to.registers, arch->sp,
		     arch->back_chain_link ? slot - arch->back_chain_link
					   : slot + arch->register_size);
	guess_frame_pointer(w, from, slot, &to);
	return to;
}

// Stale frames keep their saved fp too, and any pointer into unseen code passes for a return
// address. So a step that takes both on trust shows nothing.
static bool is_evidence(const struct walker *w, const struct frame *frame, const struct state *from,
			enum call_fit fit)
{
	return fit > FIT_UNSEEN || !from->fp_is_a_guess ||
	       !rule_starts_from(rule_of(frame), w->arch->fp);
}

// Walks on from a candidate by rules alone.
static enum verdict look_ahead(struct walker *w, const struct frame *origin, struct state state)
{
	bool is_exact = !state.sp_is_a_guess, has_evidence = false;
	state.sp_is_a_guess = false;
	state.callee = origin->module;
	state.pushed_arguments = arguments_size_of(origin);
	for (unsigned depth = 0; depth < MAX_LOOKAHEAD; depth++) {
		struct frame frame;
		struct state next;
		describe_frame(w, &state, &frame);
		may_guess(w);
		enum stop_reason result = step_by_knowledge(w, &frame, &state, &next);
		if (result != KEEP_WALKING)
			return has_evidence || result == STOP_END_OF_STACK ? CONVINCING : PLAUSIBLE;
		uint64_t pc = pc_of(w, &next);
		enum call_fit fit = next.interrupted ? FIT_POSSIBLE : call_fit(w, &frame, pc);
		if (next.interrupted
			    ? !is_code(w, pc & w->code_mask)
			    : fit < FIT_UNSEEN || next.registers.value[w->arch->sp] < frame.sp)
			return depth == 0 && (!is_exact || next.method >= SOURCE_COUNT) ? PLAUSIBLE
											: DOUBTFUL;
		if (fit >= FIT_ELSEWHERE && !next.interrupted && call_fit(w, origin, pc) > fit)
			return REJECTED;
		has_evidence |= is_evidence(w, &frame, &state, fit);
		state = next;
		state.callee = frame.module;
		state.pushed_arguments = arguments_size_of(&frame);
	}
	return CONVINCING;
}

// Wherever one function ends with a call, a pointer to the next looks like a return address.
static bool is_function_pointer(struct walker *w, const struct state *candidate)
{
	uint64_t address = pc_of(w, candidate) & w->code_mask;
	const struct module *module = bound_module_at(w->binder, address);
	const struct index_function *function =
		module && module->index ? index_function(module->index, address - module->base)
					: NULL;
	return function && function->start == address - module->base;
}

// A call that ends its function never returns, so its return address cannot be a leftover.
static bool follows_last_call(struct walker *w, const struct state *candidate)
{
	uint64_t address = pc_of(w, candidate) & w->code_mask;
	const struct module *module = bound_module_at(w->binder, address - 1);
	return module && module->index && module->index->returns.count > 0 &&
	       index_function(module->index, address - 1 - module->base) &&
	       !index_function(module->index, address - module->base);
}

// Code that is not at hand may have saved fp anywhere, so a wrong guess at it proves nothing.
static bool leads_on_by_saved_fp(struct walker *w, const struct frame *callee,
				 const struct state *candidate)
{
	struct state from = *candidate, next;
	struct frame frame;
	describe_frame(w, &from, &frame);
	from.lowest_sp = callee->sp;
	const struct rule *rule = rule_of(&frame);
	return rule_starts_from(rule, w->arch->fp) && !from.sp_is_a_guess &&
	       step_by_finding_register(w, rule, w->arch->fp, &frame, &from, &next) &&
	       call_fit(w, &frame, pc_of(w, &next)) >= FIT_POSSIBLE;
}

static enum verdict judge(struct walker *w, const struct frame *frame, enum call_fit fit,
			  const struct state *candidate)
{
	// A callee that was left by its link register may have saved that too.
	if (fit < FIT_TRAMPOLINE || (frame->method == BY_LINK_REGISTER &&
				     (pc_of(w, candidate) & w->code_mask) == frame->pc))
		return REJECTED;
	enum verdict verdict = look_ahead(w, frame, *candidate);
	if (verdict < CONVINCING && fit == FIT_POSSIBLE && !index_of(frame) &&
	    (follows_last_call(w, candidate) || leads_on_by_saved_fp(w, frame, candidate)))
		return CONVINCING;
	if (fit == FIT_EXACT)
		return verdict >= PLAUSIBLE ? CONVINCING : PLAUSIBLE;
	if ((fit == FIT_POSSIBLE && !is_function_pointer(w, candidate)) || verdict == CONVINCING)
		return verdict;
	return fit == FIT_ELSEWHERE && verdict == PLAUSIBLE ? DOUBTFUL : REJECTED;
}

// Candidates come nearest first. Returns whether the search is over.
static bool consider(struct walker *w, const struct frame *frame, const struct state *candidate,
		     enum verdict *best, struct state *to)
{
	enum call_fit fit = call_fit(w, frame, pc_of(w, candidate));
	enum verdict verdict = judge(w, frame, fit, candidate);
	// That the walk goes well from further up is no reason to pass over a fair candidate.
	if (verdict > *best && (*best < PLAUSIBLE || fit == FIT_EXACT)) {
		*best = verdict;
		*to = *candidate;
	}
	return verdict == CONVINCING || (*best == PLAUSIBLE && !function_of(frame));
}

bool could_be_blind_return(struct walker *w, uint64_t slot, uint64_t word)
{
	const struct snapshot *s = w->snapshot;
	unsigned alignment = w->platform->blind_scan_alignment;
	// Functions are aligned, so such an address is far likelier a pointer to one.
	if (!alignment || word % FUNCTION_ALIGNMENT == 0 ||
	    (slot + w->arch->register_size) % alignment != 0)
		return false;
	const struct module *module = bound_module_at(w->binder, word);
	return module && !module->index && word - module->start >= HEADERS_SIZE &&
	       snapshot_may_be_executable(s, word);
}

enum verdict step_by_scan(struct walker *w, const struct frame *frame, const struct state *from,
			  uint64_t limit, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t size = arch->register_size;
	// In a back chain, the place above sp is for the callee's return address.
	uint64_t start = round_up(frame->sp, size) +
			 (arch->back_chain_link ? arch->back_chain_link + size : 0);
	uint64_t end = frame->has_sp ? min_u64(limit, add_saturating(start, MAX_FRAME_SIZE)) : 0;
	enum verdict best = REJECTED;
	bool has_read = false;
	for (uint64_t slot = start, word; slot < end && may_guess(w); slot += size) {
		if (!read_word(w, slot, &word)) {
			// An overflow leaves sp below the stack.
			struct memory_range above = memory_from(&w->snapshot->memory, slot);
			if (has_read || above.contents.size == 0)
				break;
			slot = (max_u64(slot + size, above.address) - size) & -size;
			continue;
		}
		has_read = true;
		enum call_fit fit =
			word > arch_address_mask(arch) ? FIT_NO_CODE : call_fit(w, frame, word);
		if (fit == FIT_UNSEEN && best == REJECTED &&
		    slot - start < MAX_BLIND_DEPTH * size && could_be_blind_return(w, slot, word)) {
			best = DOUBTFUL;
			*to = state_returned_to(w, from, slot, word);
		}
		if (fit < FIT_TRAMPOLINE)
			continue;
		struct state candidate = state_returned_to(w, from, slot, word);
		if (consider(w, frame, &candidate, &best, to))
			break;
	}
	return best;
}

bool step_by_sliding(struct walker *w, const struct rule *rule, const struct frame *frame,
		     const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	struct state slid = *from, candidate;
	slid.sp_is_a_guess = false;
	enum verdict best = REJECTED;
	for (uint64_t by = 0; by < MAX_FRAME_SIZE && may_guess(w); by += arch->register_size) {
		register_set(&slid.registers, arch->sp, frame->sp + by);
		if (step_by_rule(w, rule, frame->module, &slid, &candidate) != KEEP_WALKING)
			break;
		if (by == 0 && call_fit(w, frame, pc_of(w, &candidate)) == FIT_UNSEEN) {
			*to = candidate;
			return true;
		}
		if (by > 0)
			candidate.method = BY_SCAN;
		if (consider(w, frame, &candidate, &best, to))
			break;
	}
	return best > REJECTED;
}

bool step_by_finding_register(struct walker *w, const struct rule *rule, unsigned lost,
			      const struct frame *frame, const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	struct state found = *from, candidate;
	enum verdict best = REJECTED;
	uint64_t value = from->registers.value[lost]; // as last seen
	for (uint64_t n = 1; n <= MAX_SAVED_DEPTH && may_guess(w); n++) {
		register_set(&found.registers, lost, value);
		enum verdict verdict = REJECTED;
		if ((lost != rule->cfa.base || value - frame->sp < MAX_FRAME_SIZE) &&
		    step_by_rule(w, rule, frame->module, &found, &candidate) == KEEP_WALKING)
			verdict = judge(w, frame, call_fit(w, frame, pc_of(w, &candidate)),
					&candidate);
		// Some outer frame's pointer leads on just as well, by skipping those between.
		if (verdict > best ||
		    (verdict == best && verdict > REJECTED &&
		     candidate.registers.value[arch->sp] < to->registers.value[arch->sp])) {
			best = verdict;
			*to = candidate;
			to->method = BY_SCAN;
		}
		// Further down are locals, which may still hold what an earlier call saved.
		if (best == CONVINCING && n > MAX_PUSHED_DEPTH)
			break;
		uint64_t slot = frame->sp - n * arch->register_size;
		if (slot < from->lowest_sp || !read_word(w, slot, &value))
			break;
	}
	return best >= PLAUSIBLE;
}

bool step_from_bare_handler(struct walker *w, const struct frame *frame, const struct state *from,
			    struct state *to)
{
	const struct index *index = index_of(frame);
	bool is_unseen = !index && frame->module && from->method < SOURCE_COUNT &&
			 w->arch->link == NO_REGISTER;
	bool is_bare = index && (w->arch->link != NO_REGISTER || index_rests_on_breakpad(index));
	if (!(is_unseen || is_bare) || from->sp_is_a_guess ||
	    step_through_signal(w, NULL, 0, from, to) != KEEP_WALKING)
		return false;
	to->method = BY_SCAN;
	uint64_t size = to->registers.value[w->arch->sp] - frame->sp;
	bool is_near = size >= SMALLEST_SIGNAL_FRAME && size <= MAX_FRAME_SIZE;
	bool is_elsewhere = size > memory_at(&w->snapshot->memory, frame->sp).size;
	return (is_near || (is_unseen && is_elsewhere)) && look_ahead(w, frame, *to) == CONVINCING;
}

bool is_bottom_of_stack(struct walker *w, const struct frame *frame, uint64_t sp)
{
	uint64_t size = w->arch->register_size, word, by = 0;
	if (!w->arch->back_chain_link || !read_word(w, sp, &word) || word != 0)
		return false;
	bool is_wiped = true;
	for (; read_word(w, sp + by, &word); by += size) {
		if (by == MAX_FRAME_SIZE || !may_guess(w) || call_fit(w, frame, word) >= FIT_UNSEEN)
			return false;
		is_wiped &= word == 0 || by >= MAX_FIRST_FRAME;
	}
	return !is_wiped;
}
