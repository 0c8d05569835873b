// Stepping without tables: signal trampolines, link registers and frame pointers.
#include "unwind/walk/step.h"

// Linux maps nothing below this by default.
#define NULL_PAGES (64 * KIB)
#define MAX_ALIGNMENT 4096
#define MAX_SAVED_REGISTERS 6

bool is_signal_trampoline(const struct walker *w, const struct frame *frame,
			  const struct rule *rule)
{
	const struct module *module = frame->module;
	for (size_t i = 0; module && module->index && i < MAX_TRAMPOLINES; i++) {
		uint32_t offset = module->index->header->trampolines[i];
		if (offset && module->base + offset == frame->pc)
			return true;
	}
	if (rule) // SFrame marks a trampoline without saying how to leave it
		return (rule->flags & RULE_SIGNAL_FRAME) && rule->cfa.kind == RECIPE_UNKNOWN;
	const struct memory *memory = &w->snapshot->memory;
	return arch_code_matches(w->arch, &w->arch->trampolines->code, memory_at(memory, frame->pc),
				 memory->big_endian);
}

enum stop_reason step_through_signal(struct walker *w, const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	const struct memory *memory = &w->snapshot->memory;
	if (!register_is_known(&from->registers, arch->sp) || from->sp_is_a_guess)
		return STOP_NO_UNWIND_INFO;
	struct bytes saved = memory_at(memory, from->registers.value[arch->sp] +
						       arch->trampolines->registers_at);
	*to = (struct state){ .method = BY_SIGNAL_FRAME, .interrupted = true };
	if (!arch_read_registers(arch, LAYOUT_SIGNAL, saved, memory->big_endian, &to->registers))
		return STOP_MEMORY_MISSING;
	return KEEP_WALKING;
}

static bool is_code(struct walker *w, uint64_t address)
{
	const struct module *module = bound_module_at(w->binder, address);
	if (!module)
		return snapshot_is_executable(w->snapshot, address);
	uint64_t offset = address - module->base;
	return !module->index || (offset >= module->index->header->code_start &&
				  offset < module->index->header->code_end);
}

static bool could_return_to(struct walker *w, uint64_t address)
{
	return is_code(w, (address & w->code_mask) - w->arch->call_step);
}

static const struct index_function *function_at(struct walker *w, uint64_t address)
{
	const struct module *module = bound_module_at(w->binder, address);
	return module && module->index ? index_function(module->index, address - module->base)
				       : NULL;
}

// Whether the callee has run no instruction yet: it is at its entry, or was never there to call.
static bool has_just_been_called(struct walker *w, const struct frame *frame)
{
	const struct snapshot *s = w->snapshot;
	const struct index_function *function = function_at(w, frame->pc);
	if (function)
		return frame->pc - frame->module->base == function->start;
	bool would_know_of_code =
		s->executable.count > 0 || (s->has_fault_address && s->fault_address == frame->pc);
	return frame->pc < NULL_PAGES || (would_know_of_code && !is_code(w, frame->pc));
}

// A function that makes calls saves the link register, and leaves in it the return address of its
// own last call. So one that points into another function is a leaf's way home.
static bool link_leaves_function(struct walker *w, const struct frame *frame, uint64_t link)
{
	uint64_t call = (link & w->code_mask) - w->arch->call_step;
	if (bound_module_at(w->binder, call) != frame->module)
		return true;
	const struct index_function *here = function_at(w, frame->pc),
				    *there = function_at(w, call);
	return here && there && here->name != there->name;
}

static bool read_frame_record(struct walker *w, const struct registers *from, uint64_t *saved_fp,
			      uint64_t *return_address)
{
	const struct arch *arch = w->arch;
	if (!arch->frame_records || !register_is_known(from, arch->fp))
		return false;
	uint64_t fp = from->value[arch->fp];
	return fp % arch->word_size == 0 &&
	       (!register_is_known(from, arch->sp) || fp >= from->value[arch->sp]) &&
	       read_word(w, fp + (uint64_t)arch->frame_records->saved_fp, saved_fp) &&
	       read_word(w, fp + (uint64_t)arch->frame_records->return_address, return_address);
}

static bool step_by_link(struct walker *w, const struct frame *frame, const struct state *from,
			 struct state *to)
{
	const struct arch *arch = w->arch;
	bool fresh = has_just_been_called(w, frame);
	uint64_t return_address, saved_fp, recorded;
	*to = (struct state){ .registers = from->registers, .method = BY_LINK_REGISTER };
	if (arch->link == NO_REGISTER) {
		if (!fresh || !frame->has_sp || !read_word(w, frame->sp, &return_address))
			return false;
		register_set(&to->registers, arch->sp, frame->sp + arch->word_size);
	} else {
		if (!register_is_known(&from->registers, arch->link))
			return false;
		return_address = from->registers.value[arch->link];
		register_forget(&to->registers, arch->link);
		to->sp_is_a_guess = !fresh;
		// If the frame record holds it too, the record is the callee's own, and the better
		// guide.
		bool is_recorded = read_frame_record(w, &from->registers, &saved_fp, &recorded) &&
				   ((recorded ^ return_address) & w->code_mask) == 0;
		if (!fresh && (is_recorded || !link_leaves_function(w, frame, return_address)))
			return false;
	}
	register_set(&to->registers, arch->pc, return_address);
	return could_return_to(w, return_address);
}

// To realign the stack, gcc rounds sp down, pushes the return address again and makes its record
// there. The caller's true sp is then among the registers saved next, and is known by the original
// return address just below it. Taking the record's end for sp would show the caller twice.
static uint64_t sp_before_realigning(struct walker *w, uint64_t fp, uint64_t saved_fp,
				     uint64_t return_address)
{
	uint64_t word = w->arch->word_size, end = fp + (uint64_t)w->arch->frame_records->end;
	uint64_t reach = min_u64(end & -end, MAX_ALIGNMENT) + 2 * word, sp, original;
	for (uint64_t i = 1; i <= MAX_SAVED_REGISTERS && read_word(w, fp - i * word, &sp); i++) {
		bool skips_caller = saved_fp > fp && saved_fp < sp;
		if (sp > end && sp - end <= reach && !skips_caller &&
		    read_word(w, sp - word, &original) && original == return_address)
			return sp;
	}
	return end;
}

static bool step_by_frame_pointer(struct walker *w, const struct state *from, struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t saved_fp, return_address;
	if (!read_frame_record(w, &from->registers, &saved_fp, &return_address) ||
	    !could_return_to(w, return_address))
		return false;
	*to = (struct state){ .method = BY_FRAME_POINTER,
			      .sp_is_a_guess = !arch->frame_records->ends_frame };
	register_set(&to->registers, arch->pc, return_address);
	register_set(&to->registers, arch->fp, saved_fp);
	uint64_t fp = from->registers.value[arch->fp];
	register_set(&to->registers, arch->sp,
		     arch->frame_records->may_be_copied
			     ? sp_before_realigning(w, fp, saved_fp, return_address)
			     : fp + (uint64_t)arch->frame_records->end);
	return true;
}

enum stop_reason step_by_convention(struct walker *w, const struct frame *frame,
				    const struct state *from, struct state *to)
{
	bool stepped = (from->interrupted && step_by_link(w, frame, from, to)) ||
		       step_by_frame_pointer(w, from, to);
	return stepped ? KEEP_WALKING : STOP_NO_UNWIND_INFO;
}
