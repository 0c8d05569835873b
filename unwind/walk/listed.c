#include "unwind/walk/listed.h"

#include "base/text.h"

#define MAX_REPORTER_FRAMES 16

void listed_learn_cpu(struct binder *binder)
{
	struct snapshot *s = binder->snapshot;
	vector_each(thread, &s->threads) {
		for (size_t i = 0; i < thread->listed_count && s->cpu_is_unstated; i++) {
			const struct module *module = bound_module_at(binder, thread->listed[i].pc);
			if (module && module->index && module->index->arch) {
				s->arch = module->index->arch;
				s->cpu_is_unstated = false;
			}
		}
	}
}

static bool starts_with_any(struct bytes name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (bytes_start_with(name, *prefixes))
			return true;
	return false;
}

// sentry-native is a library of its own, or else linked into the program.
static bool is_in_reporter(struct walker *w, uint64_t return_address)
{
	struct frame frame = { .pc = return_address & w->code_mask, .step_back = 1 };
	frame.module = bound_module_at(w->binder, frame_address(&frame));
	if (!frame.module)
		return false;
	if (starts_with_any(bytes_of_string(text_base_name(frame.module->path)),
			    NAMES("libsentry.", "sentry.dll")))
		return true;
	const struct index_function *function = function_of(&frame);
	struct arena names = { 0 };
	bool is_reporters =
		function && starts_with_any(index_name(frame.module->index, function->name, &names),
					    NAMES("sentry_", "unwind_stack", "make_signal_event",
						  "handle_ucontext", "handle_signal"));
	w->snapshot->arena->failed |= names.failed;
	arena_deinit(&names);
	return is_reporters;
}

// A signal's handler returns to a trampoline, which goes with it.
static size_t count_reporter_frames(struct walker *w, const struct thread *thread, bool is_signal)
{
	size_t count = 0, most = min_u64(thread->listed_count, MAX_REPORTER_FRAMES);
	while (count < most && is_in_reporter(w, thread->listed[count].pc))
		count++;
	count += count > 0 && is_signal;
	return count < thread->listed_count ? count : 0;
}

void listed_describe(struct walker *w, const struct thread *thread, struct stack *stack)
{
	static const uint8_t methods[] = {
		[LISTED_PLAINLY] = BY_CONTEXT,
		[LISTED_BY_FRAME_POINTER] = BY_FRAME_POINTER,
		[LISTED_BY_SCAN] = BY_SCAN,
	};
	const struct snapshot *s = w->snapshot;
	bool is_signal = s->ending == ENDING_SIGNAL && s->has_crashing_thread &&
			 thread == &s->threads.items[s->crashing_thread];
	size_t first =
		thread->may_start_in_reporter ? count_reporter_frames(w, thread, is_signal) : 0;
	size_t depth = thread->listed_count - first;
	size_t count = min_u64(depth, INNERMOST_KEPT + OUTERMOST_KEPT);
	stack->frames = arena_array(s->arena, count, sizeof *stack->frames);
	stack->count = stack->frames ? count : 0;
	stack->omitted = depth - count;
	stack->stop_reason = STOP_MEMORY_MISSING;

	struct state state = { .registers = thread->registers };
	bool follows_trampoline = first > 0 && is_signal;
	for (size_t i = 0; i < stack->count; i++) {
		const struct listed_frame *given =
			&thread->listed[first + i + (i < INNERMOST_KEPT ? 0 : stack->omitted)];
		struct frame *frame = &stack->frames[i];
		register_set(&state.registers, w->arch->pc, given->pc);
		state.method = i > 0 ? methods[given->how] : BY_CONTEXT;
		state.interrupted = given->is_exact || follows_trampoline;
		describe_frame(w, &state, frame);
		state.registers.known = 0;
		if (frame->module && !frame->module->has_frames)
			module_gains_frames(w->binder, frame->module);
		follows_trampoline = frame_is_trampoline(frame);
		if (follows_trampoline)
			frame->step_back = 0;
	}
	if (stack->count > 0 && frame_is_outermost(&stack->frames[stack->count - 1]))
		stack->stop_reason = STOP_END_OF_STACK;
}
