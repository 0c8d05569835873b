// The true call stack of one thread, kept by watching what each instruction does to the registers.
// No table is read, and no instruction is decoded beyond its length. A zeroed shadow is the stack
// of a thread at its first instruction.
#pragma once

#include "tests/oracle/guest.h"

struct caller {
	uint64_t pc, sp;  // where it will resume, and its stack pointer before the call
	uint64_t callee;  // the address called; 0 if a signal made this frame
	bool interrupted; // by a signal
	bool is_eventful; // a signal was handled or a thread started while it waited
};

struct past_return {
	uint64_t pc, sp;
	size_t depth;
};

struct shadow {
	VECTOR(struct caller) callers;	 // outermost first
	VECTOR(struct past_return) past; // into frames that still live: longjmp repeats one
};

void shadow_deinit(struct shadow *shadow);

enum move {
	MOVE_WITHIN, // tail calls too, which leave no frame
	MOVE_CALL,
	MOVE_RETURN,
	MOVE_JUMP, // out of several frames at once: the end of a longjmp or a throw
};

// Follows one instruction. For MOVE_RETURN, `left` gets the frame that was returned to.
enum move shadow_step(struct shadow *shadow, const struct guest *guest,
		      const struct context *before, const struct context *after,
		      struct caller *left);
// Adds the interrupted frame and the trampoline that the handler will return to.
void shadow_enter_handler(struct shadow *shadow, const struct guest *guest,
			  const struct context *before, const struct context *after);
// For a thread that ran unwatched: if it now stands at a return, drops the frames inside that.
void shadow_catch_up(struct shadow *shadow, uint64_t pc, uint64_t sp);
void shadow_mark_eventful(struct shadow *shadow);
