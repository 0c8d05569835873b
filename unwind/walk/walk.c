#include "unwind/walk/listed.h"
#include "unwind/walk/stride.h"

#include <inttypes.h>

#define KEPT_FRAMES (INNERMOST_KEPT + OUTERMOST_KEPT)
#define MAX_EXPRESSIONS_PER_CRASH 4000000
#define MAX_GUESSES_PER_CRASH 16000000
// Only a signal or a leaf leaves sp no higher, and a stack has few of those that do.
#define MAX_STEPS_WITHOUT_RISING 64

const char *method_name(unsigned method)
{
	static const char *const names[] = {
		[BY_CONTEXT] = "context",
		[BY_SIGNAL_FRAME] = "signal_frame",
		[BY_SCAN] = "scan",
		[BY_JIT] = "jit",
	};
	if (method == SOURCE_GO) // which Go's linker writes out as that
		method = SOURCE_DEBUG_FRAME;
	return method < SOURCE_END ? rule_source_name(method) : names[method];
}

const char *method_trust(unsigned method)
{
	if (method < SOURCE_COUNT || method == BY_SIGNAL_FRAME || method == BY_JIT)
		return "cfi";
	return method == BY_CONTEXT || method == BY_SCAN ? method_name(method) : "frame_pointer";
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
	uint64_t used = (UINT64_C(1) << platform_of(s)->address_bits) - 1;
	vector_each(module, &s->modules)
		used |= module->end - 1;
	vector_each(range, &s->memory.ranges)
		used |= range->address & UINT64_MAX >> 8; // the top byte may be a tag
	return UINT64_MAX >> __builtin_clzll(used);
}

// A return address that leads nowhere is no frame. It is what a smashed stack looks like.
static bool is_smashed(struct walker *w, const struct state *to)
{
	uint64_t pc = pc_of(w, to) & w->code_mask;
	return !to->interrupted && is_nowhere(w, pc - (pc > 0)) && is_nowhere(w, pc) &&
	       !trampoline_in_memory(w, pc, false, &(uint64_t){ 0 });
}

static enum stop_reason tell_of_smashing(const struct walker *w, const struct thread *thread,
					 const struct state *to)
{
	if ((pc_of(w, to) & w->code_mask) != 0)
		warn(w->snapshot->warnings,
		     "thread %" PRIu32 "'s stack may have been overwritten: it holds the return "
		     "address 0x%" PRIx64 ", where there is no code",
		     thread->id, pc_of(w, to));
	return STOP_BAD_UNWIND_INFO;
}

static bool are_on_one_stack(const struct walker *w, uint64_t lower, uint64_t higher)
{
	struct bytes held = memory_at(&w->snapshot->memory, lower);
	return held.size == 0 || higher - lower <= held.size;
}

// A signal or a coroutine may have switched stacks, and a function may have no frame.
static bool may_fail_to_rise(const struct walker *w, const struct frame *frame,
			     const struct state *from, const struct state *to)
{
	uint64_t pc = pc_of(w, to) & w->code_mask, sp = to->registers.value[w->arch->sp];
	if (sp == frame->sp)
		return pc != frame->pc &&
		       (to->interrupted || from->interrupted || w->arch->link != NO_REGISTER);
	return to->interrupted ||
	       (to->method < SOURCE_COUNT && !are_on_one_stack(w, sp, frame->sp));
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
	stack->frames =
		count ? arena_copy(w->snapshot->arena, walked, count * sizeof *walked) : NULL;
	stack->count = stack->frames ? count : 0;
	stack->omitted = depth - count;
	for (size_t i = INNERMOST_KEPT; i < stack->count; i++)
		stack->frames[i] = walked[slot_for(i + stack->omitted)];
}

static bool has_jit_table(const struct frame *frame)
{
	const struct rule *rule = module_is_generated(frame->module) ? rule_of(frame) : NULL;
	return rule && !rule_is_derived(rule);
}

// The kernel's and qemu's trampolines lie in no module either.
static void tell_of_undescribed_code(const struct walker *w, const struct stack *stack)
{
	for (size_t i = 0; i < stack->count && w->snapshot->system == SYSTEM_LINUX; i++) {
		const struct frame *frame = &stack->frames[i];
		if (frame->module || !snapshot_is_executable(w->snapshot, frame_address(frame)) ||
		    (i + 1 < stack->count && frame[1].method == BY_SIGNAL_FRAME))
			continue;
		warn(w->snapshot->warnings,
		     "some frames are in generated code that nothing describes; %s",
		     jit_describes_anything(&w->binder->jit)
			     ? "the JIT had yet to write of it, or the files are another process's"
			     : "have the JIT register its code, or write a perf-PID.map to give "
			       "with --attach");
		return;
	}
}

// Describes the frame that the gait is at, and moves on to its caller.
static enum stop_reason take_full_step(struct walker *w, const struct thread *thread,
				       struct gait *gait, struct frame *frame,
				       unsigned *steps_without_rising)
{
	struct state *from = gait->from, *to = gait->to;
	bool leads_nowhere;
	do {
		describe_frame(w, from, frame);
		if (from->method < SOURCE_COUNT && module_is_generated(from->callee))
			frame->method = BY_JIT;
		if (frame->module && !frame->module->has_frames)
			module_gains_frames(w->binder, frame->module);
		enum stop_reason reason = step(w, frame, from, to);
		if (reason != KEEP_WALKING)
			return reason;
		leads_nowhere = is_smashed(w, to);
	} while (leads_nowhere && undo_faked_call(w, frame, from));

	if (to->method >= SOURCE_COUNT && to->method != BY_SIGNAL_FRAME && has_jit_table(frame))
		warn(w->snapshot->warnings,
		     "a JIT's own table led to no caller, so one was guessed");
	if (leads_nowhere)
		return tell_of_smashing(w, thread, to);
	bool rose = !frame->has_sp || to->registers.value[w->arch->sp] > frame->sp;
	if (!rose && (!may_fail_to_rise(w, frame, from, to) ||
		      ++*steps_without_rising > MAX_STEPS_WITHOUT_RISING))
		return STOP_NO_PROGRESS;
	gait_advance(gait, frame);
	return KEEP_WALKING;
}

// How many frames may be written in a row, before the ring turns or a limit is near.
static size_t room_at(const struct walker *w, size_t depth)
{
	size_t limit = min_u64(MAX_FRAMES_PER_THREAD, w->frames_left);
	return min_u64(KEPT_FRAMES - slot_for(depth), limit - min_u64(depth, limit));
}

void walk_thread(struct walker *w, const struct thread *thread, struct stack *stack)
{
	struct frame walked[KEPT_FRAMES];
	struct state states[2] = { { thread->registers, BY_CONTEXT, .interrupted = true } };
	struct gait gait = { &states[0], &states[1] };
	enum stop_reason reason = register_is_known(&thread->registers, w->arch->pc)
					  ? KEEP_WALKING
					  : STOP_MEMORY_MISSING;
	size_t depth = 0;
	unsigned steps_without_rising = 0;
	bool took_full_steps = false;
	while (reason == KEEP_WALKING) {
		struct run run =
			take_strides(w, &gait, &walked[slot_for(depth)], room_at(w, depth));
		depth += run.count;
		if (run.ends_stack) {
			reason = STOP_END_OF_STACK;
			break;
		}
		took_full_steps = true;
		reason = take_full_step(w, thread, &gait, &walked[slot_for(depth++)],
					&steps_without_rising);
		if (reason == KEEP_WALKING &&
		    (depth == MAX_FRAMES_PER_THREAD || depth >= w->frames_left))
			reason = STOP_FRAME_LIMIT;
	}
	w->frames_left -= min_u64(depth, w->frames_left);
	if (reason == STOP_FRAME_LIMIT)
		warn(w->snapshot->warnings,
		     "walking stopped at the limit of %d frames a thread or %d a crash",
		     MAX_FRAMES_PER_THREAD, MAX_FRAMES_PER_CRASH);
	if (reason == STOP_NO_UNWIND_INFO && w->guesses_left == 0) {
		reason = STOP_FRAME_LIMIT;
		warn(w->snapshot->warnings, "scanning stopped at the limit of %d words a crash",
		     MAX_GUESSES_PER_CRASH);
	}
	stack->stop_reason = reason;
	keep_frames(w, walked, depth, stack);
	if (took_full_steps)
		tell_of_undescribed_code(w, stack);
}

bool walker_init(struct walker *w, struct binder *binder)
{
	struct snapshot *s = binder->snapshot;
	*w = (struct walker){
		.snapshot = s,
		.arch = s->arch,
		.platform = platform_of(s),
		.binder = binder,
		.strides = arena_array(s->arena, STRIDES, sizeof *w->strides),
		.stride_mask = STRIDES - 1,
		.code_mask = code_mask_of(s),
		.frames_left = MAX_FRAMES_PER_CRASH,
		.expressions_left = MAX_EXPRESSIONS_PER_CRASH,
		.guesses_left = MAX_GUESSES_PER_CRASH,
	};
	return w->strides != NULL;
}

struct stack *walk_threads(struct binder *binder)
{
	struct snapshot *s = binder->snapshot;
	if (s->cpu_is_unstated)
		listed_learn_cpu(binder);
	struct stack *stacks = arena_array(s->arena, s->threads.count, sizeof *stacks);
	struct walker w;
	if (!stacks || !walker_init(&w, binder))
		return NULL;
	// The crashing thread goes first, so that it is the last to feel any limit.
	size_t first = s->has_crashing_thread ? s->crashing_thread : 0;
	for (size_t i = 0; i < s->threads.count; i++) {
		size_t number = (first + i) % s->threads.count;
		const struct thread *thread = &s->threads.items[number];
		(thread->listed_count ? listed_describe : walk_thread)(&w, thread, &stacks[number]);
	}
	return s->arena->failed ? NULL : stacks;
}
