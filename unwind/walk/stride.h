// The walker's fast path. Nearly every frame finds its caller at fixed distances from sp or fp, and
// a crash's threads pass the same few addresses again and again. So what an address needs is
// learned once, and a run of such frames follows pc, sp and fp alone. Private to the walker.
#pragma once

#include "unwind/walk/step.h"

#define STRIDES 512 // a power of two

enum stride_kind {
	STRIDE_NONE, // the frame takes a full step
	STRIDE_LAST,
	STRIDE_FROM_SP,
	STRIDE_FROM_FP,
};

struct stride {
	uint64_t pc;
	struct module *module;
	int32_t sp, pc_at, fp_at; // the caller's, as distances from the register that `kind` names
	uint8_t kind, step_back, source;
	bool saves_fp;
};

struct run {
	size_t count;
	bool ends_stack;
};

// Writes the frames from here on, fewer than `room` unless the last is the outermost, for as long
// as strides will do. They are those that full steps would give. If the stack goes on, the gait
// is left at the next frame, with every register recovered.
struct run take_strides(struct walker *w, struct gait *gait, struct frame *frames, size_t room);
