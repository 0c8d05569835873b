// The one walker. It serves one snapshot on one thread, and its stacks live in the snapshot's
// arena.
#pragma once

#include "unwind/walk/binding.h"

#define MAX_FRAMES_PER_THREAD 1000000
#define MAX_FRAMES_PER_CRASH 4000000
#define INNERMOST_KEPT 896
#define OUTERMOST_KEPT 128

// What produced a frame from the one before. It extends enum rule_source.
enum method {
	BY_LINK_REGISTER = SOURCE_LINK_REGISTER,
	BY_FRAME_POINTER = SOURCE_FRAME_POINTER,
	BY_CONTEXT = SOURCE_END,
	BY_SIGNAL_FRAME,
	BY_SCAN,
	BY_JIT, // any table that came with generated code
};

enum stop_reason {
	KEEP_WALKING,
	STOP_END_OF_STACK,
	STOP_NO_UNWIND_INFO,
	STOP_MEMORY_MISSING,
	STOP_BAD_UNWIND_INFO,
	STOP_NO_PROGRESS,
	STOP_FRAME_LIMIT,
};

struct frame {
	uint64_t pc, sp;
	struct module *module; // may be NULL
	uint8_t method;
	uint8_t step_back; // how far below pc its instruction is: 0, unless pc is a return address
	bool has_sp;
};

struct stack {
	struct frame *frames; // innermost first
	size_t count;
	size_t omitted; // after the first INNERMOST_KEPT
	enum stop_reason stop_reason;
};

static inline uint64_t frame_address(const struct frame *frame)
{
	return frame->pc - frame->step_back;
}

static inline bool frames_are_at_one_place(const struct frame *a, const struct frame *b)
{
	return a->pc == b->pc && a->step_back == b->step_back && a->module == b->module;
}

// For a cache of what its place alone decides.
static inline size_t frame_hash(const struct frame *frame, unsigned bits)
{
	return frame->pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline void frame_symbol(const struct frame *frame, struct arena *arena,
				struct symbol *symbol)
{
	const struct module *module = frame->module;
	symbol->place = (struct place){ 0 };
	symbol->function_start = 0;
	symbol->inline_count = 0;
	if (module && module->index)
		index_symbol(module->index, frame_address(frame) - module->base, arena, symbol);
}

// Walks every thread, and returns a stack for each, or NULL for want of memory.
struct stack *walk_threads(struct binder *binder);

// As the report spells them.
const char *method_name(unsigned method);
const char *method_trust(unsigned method);
const char *stop_reason_name(enum stop_reason reason);
