// Stepping by what the calling convention leaves behind: link registers, frame pointers and back
// chains.
#include "unwind/walk/step.h"

#define MAX_ALIGNMENT 4096
#define LARGE_FUNCTION (8 * KIB)
#define MAX_SAVED_REGISTERS 6
#define MAX_SPILLED_ARGUMENTS 16 // bytes

// A weak function that was never linked in is called at 0, which nothing else takes for a call.
static bool could_return_to(struct walker *w, const struct frame *frame, uint64_t address)
{
	enum call_fit fit = call_fit(w, frame, address);
	return fit >= FIT_UNSEEN || (fit == FIT_NO_CALL && frame->pc == 0);
}

static bool points_up_the_stack(struct walker *w, uint64_t address, uint64_t *pointer)
{
	uint64_t word;
	return read_word(w, address, pointer) && *pointer > address &&
	       *pointer % w->arch->register_size == 0 && read_word(w, *pointer - 1, &word);
}

// To realign the stack, gcc rounds sp down, pushes the return address again and makes its record
// there. The caller's true sp is then among the registers saved next, and is known by the original
// return address just below it. Taking the record's end for sp would show the caller twice.
static uint64_t sp_before_realigning(struct walker *w, uint64_t fp, uint64_t saved_fp,
				     uint64_t return_address)
{
	uint64_t word = w->arch->register_size, end = fp + (uint64_t)w->arch->frame_records->end;
	uint64_t reach = min_u64(end & -end, MAX_ALIGNMENT) + 2 * word, sp, original;
	for (uint64_t i = 1; i <= MAX_SAVED_REGISTERS && read_word(w, fp - i * word, &sp); i++) {
		bool skips_caller = saved_fp > fp && saved_fp < sp;
		if (sp > end && sp - end <= reach && !skips_caller &&
		    read_word(w, sp - word, &original) && original == return_address)
			return sp;
	}
	return end;
}

static bool step_by_record(struct walker *w, const struct frame_record *record,
			   const struct frame *frame, const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t fp = from->registers.value[record->fp], saved_fp, return_address, sp;
	if (record->saved_sp && (!read_word(w, fp + (uint64_t)record->saved_sp, &sp) ||
				 sp - fp - (uint64_t)record->end > MAX_SPILLED_ARGUMENTS))
		return false;
	if (!register_is_known(&from->registers, record->fp) || fp % arch->register_size != 0 ||
	    (frame->has_sp && fp + (uint64_t)record->saved_fp < frame->sp) ||
	    !read_word(w, fp + (uint64_t)record->saved_fp, &saved_fp) ||
	    !read_word(w, fp + (uint64_t)record->return_address, &return_address) ||
	    !could_return_to(w, frame, return_address))
		return false;
	// Apple's 32-bit ARM code pushes some registers above its record.
	bool is_certain = w->platform->keeps_frame_records && arch->word_size == 8;
	*to = (struct state){ .method = BY_FRAME_POINTER,
			      .is_a_guess = true,
			      .sp_is_a_guess = !record->ends_frame && !is_certain };
	if (is_certain) // Swift marks an asynchronous frame in the top byte
		saved_fp &= UINT64_MAX >> 8;
	register_set(&to->registers, arch->pc, return_address);
	register_set(&to->registers, record->fp, saved_fp);
	register_set(&to->registers, arch->sp,
		     record->may_be_copied ? sp_before_realigning(w, fp, saved_fp, return_address)
					   : fp + (uint64_t)record->end);
	return true;
}

static bool step_by_back_chain(struct walker *w, const struct frame *frame, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t sp, return_address;
	if (!arch->back_chain_link || !frame->has_sp || !read_word(w, frame->sp, &sp) ||
	    sp <= frame->sp || sp % arch->register_size != 0 ||
	    !read_word(w, sp + arch->back_chain_link, &return_address) ||
	    !could_return_to(w, frame, return_address))
		return false;
	*to = (struct state){ .method = BY_FRAME_POINTER, .is_a_guess = true };
	register_set(&to->registers, arch->pc, return_address);
	register_set(&to->registers, arch->sp, sp);
	return true;
}

static bool step_by_chain(struct walker *w, const struct frame *frame, const struct state *from,
			  struct state *to)
{
	// Of the layouts that fit, one whose chain goes on is the likelier.
	bool fits = false;
	for (size_t i = 0; i < w->arch->frame_record_count; i++) {
		const struct frame_record *record = &w->arch->frame_records[i];
		struct state next;
		uint64_t saved_at = from->registers.value[record->fp] + (uint64_t)record->saved_fp;
		if (!step_by_record(w, record, frame, from, &next))
			continue;
		bool goes_on = points_up_the_stack(w, saved_at, &(uint64_t){ 0 });
		if (!fits || goes_on)
			*to = next;
		if (goes_on)
			return true;
		fits = true;
	}
	return fits || step_by_back_chain(w, frame, to);
}

bool is_end_of_chain(struct walker *w, const struct frame *frame, const struct state *from)
{
	const struct arch *arch = w->arch;
	if (!platform_starts_threads_in(w->platform, frame->module) || from->interrupted ||
	    from->fp_is_a_guess || w->platform->seldom_keeps_records)
		return false;
	for (size_t i = 0; i < arch->frame_record_count; i++) {
		const struct frame_record *record = &arch->frame_records[i];
		uint64_t fp = from->registers.value[record->fp], saved_fp, return_address;
		if (!register_is_known(&from->registers, record->fp))
			continue;
		if (fp == 0 ? w->platform->keeps_frame_records
			    : fp >= frame->sp &&
				      read_word(w, fp + (uint64_t)record->saved_fp, &saved_fp) &&
				      read_word(w, fp + (uint64_t)record->return_address,
						&return_address) &&
				      saved_fp == 0 && !is_code(w, return_address & w->code_mask))
			return true;
	}
	return false;
}

static bool is_certainly_leaf(const struct walker *w, const struct frame *frame)
{
	const struct index *index = index_of(frame);
	return w->platform->only_leaves_lack_rules && index && index->rows.count > 0 &&
	       !index_rule(index, frame->pc - frame->module->base);
}

// Whether the stack and the link are as the call left them: the callee is at its entry, touches
// neither, or was never there to call.
static bool has_just_been_called(struct walker *w, const struct frame *frame)
{
	const struct snapshot *s = w->snapshot;
	const struct index_function *function = function_of(frame);
	if (is_certainly_leaf(w, frame))
		return true;
	if (function)
		return frame->pc - frame->module->base == function->start;
	return is_nowhere(w, frame->pc) ||
	       (s->has_fault_address && s->fault_address == frame->pc && !is_code(w, frame->pc));
}

// A function that makes calls saves the link register, and leaves in it the return address of its
// own last call. So one that points into another function is a leaf's way home.
static bool link_leaves_function(struct walker *w, const struct frame *frame,
				 const struct state *linked)
{
	struct frame caller;
	describe_frame(w, linked, &caller);
	const struct index_function *here = function_of(frame), *there = function_of(&caller);
	// With no names to go by, distance must do. It is enough where all other code keeps a
	// record.
	if (!here && !there && w->platform->keeps_frame_records &&
	    caller.pc - frame->pc + LARGE_FUNCTION > 2 * LARGE_FUNCTION)
		return true;
	return caller.module != frame->module || (there && (!here || here->name != there->name));
}

// A leaf may make a frame and keep its return address out of it. gcc then saves fp in that place.
static bool leave_leaf_frame(struct walker *w, const struct frame *frame, struct state *to)
{
	const struct arch *arch = w->arch;
	struct registers *r = &to->registers;
	uint64_t saved;
	for (size_t i = 0; i < arch->frame_record_count; i++) {
		const struct frame_record *record = &arch->frame_records[i];
		uint64_t fp = r->value[record->fp];
		if (record->saved_fp < 0 && !record->saved_sp && register_is_known(r, record->fp) &&
		    points_up_the_stack(w, fp + (uint64_t)record->return_address, &saved)) {
			register_set(r, record->fp, saved);
			register_set(r, arch->sp, fp + (uint64_t)record->end);
			return true;
		}
	}
	if (!arch->back_chain_link || !frame->has_sp || !points_up_the_stack(w, frame->sp, &saved))
		return false;
	register_set(r, arch->sp, saved);
	return true;
}

static bool step_by_link_register(struct walker *w, const struct frame *frame,
				  const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t link = from->registers.value[arch->link];
	if (!register_is_known(&from->registers, arch->link) || !could_return_to(w, frame, link))
		return false;
	bool is_fresh = has_just_been_called(w, frame);
	// If the chain leads there too, its first link is the callee's own, and the better guide.
	bool has_chain = !is_fresh && step_by_chain(w, frame, from, to);
	if (has_chain && ((pc_of(w, to) ^ link) & w->code_mask) == 0)
		return true;
	*to = (struct state){ from->registers, BY_LINK_REGISTER, .is_a_guess = !is_fresh,
			      .sp_is_a_guess = !is_fresh };
	register_forget(&to->registers, arch->link);
	register_set(&to->registers, arch->pc, link);
	return is_fresh || (!has_chain && leave_leaf_frame(w, frame, to)) ||
	       link_leaves_function(w, frame, to);
}

// Where calls push, the top of the stack serves as the link register: until a frame is made, after
// it is gone, and all through a leaf. Just after fp is pushed, it is the word beneath.
static bool step_by_top_of_stack(struct walker *w, const struct frame *frame,
				 const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t size = arch->register_size, top;
	if (!frame->has_sp || !read_word(w, frame->sp, &top))
		return false;
	bool is_fresh = has_just_been_called(w, frame);
	bool has_pushed = register_is_known(&from->registers, arch->fp) &&
			  top == from->registers.value[arch->fp];
	uint64_t sp = frame->sp + size;
	// A thread that waits is in a system call's stub, which is a leaf.
	if (!is_fresh && !index_of(frame) && w->platform->seldom_keeps_records &&
	    could_be_blind_return(w, frame->sp, top))
		return step_by_scan(w, frame, from, sp, to) > REJECTED;
	if (is_fresh ? !could_return_to(w, frame, top)
		     : step_by_scan(w, frame, from, sp += has_pushed * size, to) < CONVINCING)
		return false;
	uint64_t return_address = is_fresh ? top : pc_of(w, to);
	*to = (struct state){ from->registers, BY_LINK_REGISTER, .is_a_guess = !is_fresh };
	register_set(&to->registers, arch->pc, return_address);
	register_set(&to->registers, arch->sp, sp);
	return true;
}

static bool step_as_leaf(struct walker *w, const struct frame *frame, const struct state *from,
			 struct state *to)
{
	return w->arch->link == NO_REGISTER ? step_by_top_of_stack(w, frame, from, to)
					    : step_by_link_register(w, frame, from, to);
}

bool step_from_entry(struct walker *w, const struct frame *frame, const struct state *from,
		     struct state *to)
{
	return from->interrupted && has_just_been_called(w, frame) &&
	       step_as_leaf(w, frame, from, to);
}

// A JIT has seldom described its newest code, which the rest of its code has called.
static bool finds_described_caller(struct walker *w, const struct frame *frame,
				   const struct state *from, uint64_t limit, struct state *to)
{
	return !frame->module && jit_describes_anything(&w->binder->jit) &&
	       step_by_scan(w, frame, from, limit, to) == CONVINCING &&
	       module_is_generated(bound_module_at(w->binder, pc_of(w, to) & w->code_mask));
}

bool step_by_convention(struct walker *w, const struct frame *frame, const struct state *from,
			struct state *to)
{
	const struct arch *arch = w->arch;
	if (from->interrupted && step_as_leaf(w, frame, from, to))
		return true;
	if (!step_by_chain(w, frame, from, to))
		return false;
	// A function that keeps no record leaves fp at some caller's, and the chain then skips
	// frames.
	struct state nearer;
	uint64_t below = to->registers.value[arch->sp] - arch->register_size;
	if (finds_described_caller(w, frame, from, below, &nearer)) {
		*to = nearer;
		return true;
	}
	bool is_unlikely = w->platform->seldom_keeps_records && frame->module;
	bool is_unseen = frame->module && !index_of(frame) && w->platform->has_linux_signals;
	if (!arch->back_chain_link &&
	    (is_unlikely || is_unseen || call_fit(w, frame, pc_of(w, to)) == FIT_ELSEWHERE) &&
	    step_by_scan(w, frame, from, below, &nearer) >=
		    (is_unlikely ? PLAUSIBLE : CONVINCING) &&
	    pc_of(w, &nearer) != pc_of(w, to))
		*to = nearer;
	return true;
}
