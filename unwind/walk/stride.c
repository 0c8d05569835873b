#include "unwind/walk/stride.h"

#define STRIDE_FLAGS (RULE_SIGNED_RETURN | RULE_PARTIAL) // that make no difference to one
#define MAX_DISTANCE (1 << 29)				 // so that sums of them fit

// Each read of the stack waits for the one before, so its first lines are all asked for at once.
#define FETCHED_AHEAD (2 * KIB)
#define CACHE_LINE 64

static bool is_near(const struct recipe *recipe, enum recipe_kind kind)
{
	return recipe->kind == kind && recipe->offset > -MAX_DISTANCE &&
	       recipe->offset < MAX_DISTANCE;
}

static enum stride_kind distill(const struct arch *arch, const struct rule *rule,
				struct stride *stride)
{
	const struct recipe *cfa = &rule->cfa, *pc = NULL, *fp = NULL;
	if ((rule->flags & ~STRIDE_FLAGS) || !is_near(cfa, RECIPE_REGISTER) ||
	    (cfa->base != arch->sp && cfa->base != arch->fp))
		return STRIDE_NONE;
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
		if (saved->target >= arch->register_count || saved->target == arch->sp ||
		    saved->kind >= RECIPE_AT_EXPRESSION)
			return STRIDE_NONE;
		pc = saved->target == rule->return_register ? saved : pc;
		fp = saved->target == arch->fp ? saved : fp;
	}
	if (!pc || pc == fp || !is_near(pc, RECIPE_AT_CFA) || (fp && !is_near(fp, RECIPE_AT_CFA)))
		return STRIDE_NONE;
	stride->sp = cfa->offset - arch->cfa_above_sp;
	stride->pc_at = cfa->offset + pc->offset;
	stride->fp_at = cfa->offset + (fp ?: pc)->offset;
	stride->saves_fp = fp != NULL;
	stride->source = rule->source;
	return cfa->base == arch->sp ? STRIDE_FROM_SP : STRIDE_FROM_FP;
}

// Whether the whole of the instruction is in the code of that module's file.
static bool is_in_plain_code(const struct frame *frame)
{
	const struct module *module = frame->module;
	if (!module || !module->index || module->is_generated || module->has_guests ||
	    frame->pc - module->start < frame->step_back)
		return false;
	const struct index_header *header = module->index->header;
	uint64_t first = frame_address(frame) - module->base;
	return first >= header->code_start && first < header->code_end &&
	       frame->step_back <= header->code_end - first;
}

// Asked only of an address that will be a frame if it has a stride.
static void learn(struct walker *w, uint64_t pc, uint8_t step_back, struct stride *stride)
{
	struct frame frame = { .pc = pc, .step_back = step_back };
	*stride = (struct stride){ .pc = pc, .step_back = step_back };
	if (pc <= step_back)
		return;
	stride->module = frame.module = bound_module_at(w->binder, pc - (step_back > 0));
	bool is_outermost;
	const struct rule *rule =
		is_in_plain_code(&frame) ? sole_rule_of(&frame, &is_outermost) : NULL;
	if (rule)
		stride->kind = is_outermost ? STRIDE_LAST : distill(w->arch, rule, stride);
	if (stride->kind != STRIDE_NONE && !frame.module->has_frames)
		module_gains_frames(w->binder, frame.module);
}

static inline const struct stride *stride_at(struct walker *w, uint64_t pc, uint8_t step_back)
{
	struct stride *stride = &w->strides[(pc ^ pc >> 9) & w->stride_mask];
	if (__builtin_expect(stride->pc != pc || stride->step_back != step_back, 0))
		learn(w, pc, step_back, stride);
	return stride;
}

// The other registers matter only to a frame that takes a full step, so only then are they fetched.
static void recover_registers(struct walker *w, const struct frame *frames, size_t count,
			      struct gait *gait)
{
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		step_by_rule(w, rule_of(frame), frame->module, gait->from, gait->to);
		gait_advance(gait, frame);
	}
}

// Inlined for each size of register and byte order, so that a read is one load.
__attribute__((always_inline)) static inline struct run
stride_along(struct walker *w, const struct state *state, struct frame *frames, size_t room,
	     size_t width, bool big_endian)
{
	const struct arch *arch = w->arch;
	const uint64_t code_mask = w->code_mask, highest = UINT64_MAX >> (64 - 8 * width);
	const uint64_t bottom = state->registers.value[arch->sp];
	const uint8_t call_step = arch->call_step;
	uint64_t sp = bottom, fp = state->registers.value[arch->fp];
	const struct stride *stride =
		stride_at(w, pc_of(w, state) & code_mask, state->interrupted ? 0 : call_step);
	if (stride->kind == STRIDE_NONE || bottom > highest)
		return (struct run){ 0 };
	const struct bytes stack =
		bytes_clip(memory_at(&w->snapshot->memory, bottom), 0, highest - bottom);
	if (!stack.data)
		return (struct run){ 0 };
	for (size_t at = 0; at < min_u64(stack.size, FETCHED_AHEAD); at += CACHE_LINE)
		__builtin_prefetch(stack.data + at);
	uint8_t method = (uint8_t)state->method;
	for (size_t count = 0;; count++) {
		frames[count] = (struct frame){ stride->pc,	   sp,
						stride->module,	   method,
						stride->step_back, .has_sp = true };
		if (stride->kind == STRIDE_LAST)
			return (struct run){ count + 1, .ends_stack = true };
		uint64_t base = (stride->kind == STRIDE_FROM_FP ? fp : sp) - bottom;
		uint64_t rise = base + (uint64_t)stride->sp;
		struct cursor pc_slot =
			cursor_at(stack, base + (uint64_t)stride->pc_at, big_endian);
		struct cursor fp_slot =
			cursor_at(stack, base + (uint64_t)stride->fp_at, big_endian);
		uint64_t pc = cursor_uint(&pc_slot, width), saved_fp = cursor_uint(&fp_slot, width);
		if (pc_slot.failed || fp_slot.failed || rise > stack.size || bottom + rise <= sp ||
		    count + 1 == room)
			return (struct run){ .count = count };
		sp = bottom + rise;
		fp = stride->saves_fp ? saved_fp : fp;
		method = stride->source;
		stride = stride_at(w, pc & code_mask, call_step);
		if (stride->kind == STRIDE_NONE) // the full step judges where this one leads
			return (struct run){ .count = count };
	}
}

struct run take_strides(struct walker *w, struct gait *gait, struct frame *frames, size_t room)
{
	const struct arch *arch = w->arch;
	const struct state *state = gait->from;
	if (!w->strides || state->is_a_guess || state->sp_is_a_guess || state->fp_is_a_guess ||
	    room == 0 || module_is_generated(state->callee) ||
	    !register_is_known(&state->registers, arch->sp) ||
	    !register_is_known(&state->registers, arch->fp))
		return (struct run){ 0 };
	bool big_endian = w->snapshot->memory.big_endian;
	struct run run = arch->register_size == 4
				 ? stride_along(w, state, frames, room, 4, big_endian)
			 : big_endian ? stride_along(w, state, frames, room, 8, true)
				      : stride_along(w, state, frames, room, 8, false);
	if (!run.ends_stack)
		recover_registers(w, frames, run.count, gait);
	return run;
}
