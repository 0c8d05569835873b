// The ways to get from a frame to its caller. Private to the walker.
#pragma once

#include "unwind/walk/walk.h"

struct walker {
	struct snapshot *snapshot;
	const struct arch *arch;
	struct binder *binder;
	struct memory_range recent;
	uint64_t code_mask; // what is left of an address without its authentication bits
	size_t frames_left, expressions_left; // for the whole crash
};

// A frame's registers, and how they came to be known.
struct state {
	struct registers registers;
	unsigned method;
	bool interrupted;   // stopped at any instruction, rather than at a call
	bool sp_is_a_guess; // no higher than the true one
};

static inline bool read_word(struct walker *w, uint64_t address, uint64_t *value)
{
	return memory_read(&w->snapshot->memory, &w->recent, address, w->arch->register_size,
			   value);
}

// Each of these returns KEEP_WALKING with the caller's state in `to`, or else why it could not.

enum stop_reason step_by_rule(struct walker *w, const struct rule *rule,
			      const struct module *module, const struct state *from,
			      struct state *to);

// Restores what the kernel saved. The pc must be at a signal trampoline.
enum stop_reason step_through_signal(struct walker *w, const struct state *from, struct state *to);
// `rule` is the frame's, or NULL.
bool is_signal_trampoline(const struct walker *w, const struct frame *frame,
			  const struct rule *rule);

// Guesses, from what the CPU's calling convention leaves behind.
enum stop_reason step_by_convention(struct walker *w, const struct frame *frame,
				    const struct state *from, struct state *to);
