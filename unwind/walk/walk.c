#include "unwind/walk/step.h"

#define KEPT_FRAMES (INNERMOST_KEPT + OUTERMOST_KEPT)
#define MAX_EXPRESSIONS_PER_CRASH 4000000
// Only a signal or a leaf leaves sp no higher, and a stack has few of those that do.
#define MAX_STEPS_WITHOUT_RISING 64
#define SMALLEST_ADDRESS_SPACE ((UINT64_C(1) << 39) - 1)

const char *method_name(unsigned method)
{
	static const char *const names[] = {
		[BY_CONTEXT] = "context",
		[BY_SIGNAL_FRAME] = "signal_frame",
		[BY_LINK_REGISTER] = "link_register",
		[BY_FRAME_POINTER] = "frame_pointer",
	};
	return method < SOURCE_COUNT ? rule_source_name(method) : names[method];
}

const char *method_trust(unsigned method)
{
	if (method < SOURCE_COUNT || method == BY_SIGNAL_FRAME)
		return "cfi";
	return method == BY_CONTEXT ? "context" : "frame_pointer";
}

const char *stop_reason_name(enum stop_reason reason)
{
	static const char *const names[] = {
		[STOP_END_OF_STACK] = "end_of_stack",
		[STOP_NO_UNWIND_INFO] = "no_unwind_info",
		[STOP_MEMORY_MISSING] = "memory_missing",
		[STOP_BAD_UNWIND_INFO] = "bad_unwind_info",
		[STOP_NO_PROGRESS] = "no_progress",
		[STOP_FRAME_LIMIT] = "frame_limit",
	};
	return names[reason];
}

// Authentication codes fill the bits above the address space, whose size shows in what is mapped.
static uint64_t code_mask_of(const struct snapshot *s)
{
	if (!s->arch->signs_return_addresses)
		return arch_address_mask(s->arch) & ~(uint64_t)s->arch->mode_bit;
	uint64_t used = SMALLEST_ADDRESS_SPACE;
	vector_each(module, &s->modules)
		used |= module->end - 1;
	vector_each(range, &s->memory.ranges)
		used |= range->address & UINT64_MAX >> 8; // the top byte may be a tag
	return UINT64_MAX >> __builtin_clzll(used);
}

static bool is_program_start(const struct frame *frame)
{
	const struct module *module = frame->module;
	if (!module || !module->index || !module->is_main)
		return false;
	uint64_t offset = frame_address(frame) - module->base;
	const struct index_header *header = module->index->header;
	return offset >= header->start_function && offset < header->start_function_end;
}

// Whether the snapshot itself left out what the rule starts from, through no fault of the rule.
static bool lacks_a_register(const struct rule *rule, const struct state *from)
{
	return from->method == BY_CONTEXT &&
	       ((rule->cfa.kind == RECIPE_REGISTER &&
		 !register_is_known(&from->registers, rule->cfa.base)) ||
		(rule->return_register < MAX_REGISTERS &&
		 !register_is_known(&from->registers, rule->return_register)));
}

// Tries the ways to a caller, the most trusted first.
static enum stop_reason step(struct walker *w, struct frame *frame, const struct state *from,
			     struct state *to)
{
	// SFrame before version 3 cannot mark the end, and an entry point written in C never does.
	if (is_program_start(frame))
		return STOP_END_OF_STACK;

	const struct module *module = frame->module;
	const struct rule *rule =
		module && module->index
			? index_rule(module->index, frame_address(frame) - module->base)
			: NULL;
	// The kernel's layout comes before a trampoline's own rule, which may restore only part of
	// it.
	bool is_trampoline = is_signal_trampoline(w, frame, rule);
	if (is_trampoline || (rule && (rule->flags & RULE_SIGNAL_FRAME)))
		frame->step_back = 0; // nothing called it, so its pc is exact
	if (is_trampoline)
		return step_through_signal(w, from, to);

	enum stop_reason result =
		rule ? step_by_rule(w, rule, module, from, to) : STOP_NO_UNWIND_INFO;
	if (result != STOP_NO_UNWIND_INFO && result != STOP_BAD_UNWIND_INFO)
		return result;
	if (step_by_convention(w, frame, from, to) == KEEP_WALKING)
		return KEEP_WALKING;
	return rule && lacks_a_register(rule, from) ? STOP_MEMORY_MISSING : result;
}

static enum stop_reason check_progress(const struct walker *w, const struct frame *frame,
				       const struct state *from, const struct state *to,
				       unsigned *steps_without_rising)
{
	uint64_t pc = to->registers.value[w->arch->pc] & w->code_mask;
	uint64_t sp = to->registers.value[w->arch->sp];
	// A zero that tables lead to is as likely a smashed stack as an end, so it proves nothing.
	if (pc == 0 && !to->interrupted)
		return STOP_BAD_UNWIND_INFO;
	if (!frame->has_sp || sp > frame->sp)
		return KEEP_WALKING;
	// A signal may have switched stacks, and a function may not have made its frame yet.
	bool allowed = (to->interrupted || (from->interrupted && sp == frame->sp)) &&
		       (pc != frame->pc || sp != frame->sp);
	return allowed && ++*steps_without_rising <= MAX_STEPS_WITHOUT_RISING ? KEEP_WALKING
									      : STOP_NO_PROGRESS;
}

static void describe_frame(struct walker *w, const struct state *state, struct frame *frame)
{
	const struct arch *arch = w->arch;
	frame->pc = state->registers.value[arch->pc] & w->code_mask;
	frame->has_sp = register_is_known(&state->registers, arch->sp);
	frame->sp = state->registers.value[arch->sp];
	frame->method = (uint8_t)state->method;
	frame->step_back = state->interrupted ? 0 : (uint8_t)min_u64(arch->call_step, frame->pc);
	frame->module = bound_module_at(w->binder, frame_address(frame));
	if (frame->module)
		frame->module->has_frames = true;
}

// Past the innermost frames, the rest go round a ring that ends up holding the outermost.
static size_t slot_for(size_t depth)
{
	return depth < INNERMOST_KEPT ? depth
				      : INNERMOST_KEPT + (depth - INNERMOST_KEPT) % OUTERMOST_KEPT;
}

static void keep_frames(struct walker *w, const struct frame *walked, size_t depth,
			struct stack *stack)
{
	size_t count = min_u64(depth, KEPT_FRAMES);
	stack->frames = arena_array(w->snapshot->arena, count, sizeof *stack->frames);
	stack->count = stack->frames ? count : 0;
	stack->omitted = depth - count;
	for (size_t i = 0; i < stack->count; i++)
		stack->frames[i] = walked[i < INNERMOST_KEPT ? i : slot_for(i + stack->omitted)];
}

static void walk_thread(struct walker *w, const struct thread *thread, struct stack *stack)
{
	struct frame walked[KEPT_FRAMES];
	struct state states[2] = { { thread->registers, BY_CONTEXT, .interrupted = true } };
	enum stop_reason reason = register_is_known(&thread->registers, w->arch->pc)
					  ? KEEP_WALKING
					  : STOP_MEMORY_MISSING;
	size_t depth = 0;
	unsigned steps_without_rising = 0;
	while (reason == KEEP_WALKING) {
		const struct state *from = &states[depth % 2];
		struct state *to = &states[(depth + 1) % 2];
		struct frame *frame = &walked[slot_for(depth++)];
		describe_frame(w, from, frame);
		reason = step(w, frame, from, to);
		if (reason == KEEP_WALKING)
			reason = check_progress(w, frame, from, to, &steps_without_rising);
		if (reason == KEEP_WALKING &&
		    (depth == MAX_FRAMES_PER_THREAD || depth >= w->frames_left))
			reason = STOP_FRAME_LIMIT;
	}
	w->frames_left -= min_u64(depth, w->frames_left);
	if (reason == STOP_FRAME_LIMIT)
		warn(w->snapshot->warnings,
		     "walking stopped at the limit of %d frames a thread or %d a crash",
		     MAX_FRAMES_PER_THREAD, MAX_FRAMES_PER_CRASH);
	stack->stop_reason = reason;
	keep_frames(w, walked, depth, stack);
}

struct stack *walk_threads(struct binder *binder)
{
	struct snapshot *s = binder->snapshot;
	struct stack *stacks = arena_array(s->arena, s->threads.count, sizeof *stacks);
	if (!stacks)
		return NULL;
	struct walker w = {
		.snapshot = s,
		.arch = s->arch,
		.binder = binder,
		.code_mask = code_mask_of(s),
		.frames_left = MAX_FRAMES_PER_CRASH,
		.expressions_left = MAX_EXPRESSIONS_PER_CRASH,
	};
	// The crashing thread goes first, so that it is the last to feel any limit.
	size_t first = s->has_crashing_thread ? s->crashing_thread : 0;
	for (size_t i = 0; i < s->threads.count; i++) {
		size_t number = (first + i) % s->threads.count;
		walk_thread(&w, &s->threads.items[number], &stacks[number]);
	}
	return s->arena->failed ? NULL : stacks;
}
