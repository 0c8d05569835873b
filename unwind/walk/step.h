// The ways to get from a frame to its caller. Private to the walker.
#pragma once

#include "unwind/walk/platform.h"
#include "unwind/walk/walk.h"

#define MAX_FRAME_SIZE (64 * KIB) // that a search will cross
#define SMALLEST_SIGNAL_FRAME 256

struct walker {
	struct snapshot *snapshot;
	const struct arch *arch;
	const struct platform *platform;
	struct binder *binder;
	struct memory_range recent;
	struct stride *strides; // a cache, by pc; NULL to take only full steps
	size_t stride_mask;	// which a benchmark narrows, to make every address new
	uint64_t code_mask; // what is left of an address without its authentication and mode bits
	size_t frames_left, expressions_left, guesses_left; // for the whole crash
};

// A frame's registers, and how they came to be known.
struct state {
	struct registers registers;
	unsigned method;
	const struct module *callee; // the module of the frame before, if known
	uint64_t lowest_sp;	     // of its callees: what lies below that is stale
	uint32_t pushed_arguments;   // bytes of them, for its callee, where that says how many
	bool interrupted;	     // stopped at any instruction, rather than at a call
	bool is_a_guess;	     // no rule led here
	bool sp_is_a_guess;	     // no higher than the true one
	bool fp_is_a_guess;
};

// A walk's two states take turns, as copying one would take longer than a step.
struct gait {
	struct state *from, *to;
};

// `rule` may be NULL.
static inline bool rule_starts_from(const struct rule *rule, unsigned base)
{
	return rule && rule->cfa.kind == RECIPE_REGISTER && rule->cfa.base == base;
}

static inline bool read_word(struct walker *w, uint64_t address, uint64_t *value)
{
	return memory_read(&w->snapshot->memory, &w->recent, address, w->arch->register_size,
			   value);
}

static inline bool may_guess(struct walker *w)
{
	w->guesses_left -= w->guesses_left > 0;
	return w->guesses_left > 0;
}

static inline const struct index *index_of(const struct frame *frame)
{
	return frame->module ? frame->module->index : NULL;
}

static inline uint64_t pc_of(const struct walker *w, const struct state *state)
{
	return state->registers.value[w->arch->pc];
}

static inline uint32_t arguments_size_of(const struct frame *frame)
{
	const struct index *index = index_of(frame);
	return index && index->arguments.count > 0
		       ? index_arguments_size(index, frame_address(frame) - frame->module->base)
		       : 0;
}

// Moves on to the caller of `frame`, once a step has put its registers in `to`.
static inline void gait_advance(struct gait *gait, const struct frame *frame)
{
	struct state *callee = gait->from, *caller = gait->to;
	caller->callee = frame->module;
	caller->pushed_arguments = arguments_size_of(frame);
	caller->lowest_sp = callee->interrupted ? frame->sp : callee->lowest_sp;
	*gait = (struct gait){ caller, callee };
}

// Returns false for want of memory.
bool walker_init(struct walker *w, struct binder *binder);
void walk_thread(struct walker *w, const struct thread *thread, struct stack *stack);

void describe_frame(struct walker *w, const struct state *state, struct frame *frame);
// What its address alone says of a frame.
const struct rule *rule_of(const struct frame *frame);
bool frame_is_outermost(const struct frame *frame);
bool frame_is_trampoline(const struct frame *frame);
// Its rule, if that is a compiler's and nothing else has a say in the step; or NULL.
const struct rule *sole_rule_of(const struct frame *frame, bool *ends_stack);

// These return KEEP_WALKING with the caller's state in `to`, or else why they could not.

// Tries every way, the most trusted first.
enum stop_reason step(struct walker *w, struct frame *frame, const struct state *from,
		      struct state *to);
// Tries those that involve no searching: landmarks, trampolines and rules.
enum stop_reason step_by_knowledge(struct walker *w, struct frame *frame, const struct state *from,
				   struct state *to);

enum stop_reason step_by_rule(struct walker *w, const struct rule *rule,
			      const struct module *module, const struct state *from,
			      struct state *to);

enum stop_reason step_by_breakpad_rule(struct walker *w, const struct rule *rule,
				       const struct frame *frame, const struct state *from,
				       struct state *to);

// The trampoline that the snapshot's memory shows an address to be in, or NULL. `into` is how far.
const struct trampoline *trampoline_in_memory(struct walker *w, uint64_t address,
					      bool may_be_inside, uint64_t *into);
// Restores what the kernel saved. Without a trampoline, it tries each layout that the CPU has.
enum stop_reason step_through_signal(struct walker *w, const struct trampoline *trampoline,
				     uint64_t into, const struct state *from, struct state *to);

// Guesses, which return whether they found anything.

bool step_by_convention(struct walker *w, const struct frame *frame, const struct state *from,
			struct state *to);

// For a frame that has run none of its function yet; false for any other.
bool step_from_entry(struct walker *w, const struct frame *frame, const struct state *from,
		     struct state *to);

// Whether the frame records end here, in one of the libraries where the system starts threads.
bool is_end_of_chain(struct walker *w, const struct frame *frame, const struct state *from);

// How well a return address that lies on the stack suits a frame.
enum verdict {
	REJECTED,
	DOUBTFUL,
	PLAUSIBLE,
	CONVINCING,
};

// Whether a word of the stack is worth taking for a return address into a module with no symbols.
bool could_be_blind_return(struct walker *w, uint64_t slot, uint64_t word);

// Looks no higher than `limit`.
enum verdict step_by_scan(struct walker *w, const struct frame *frame, const struct state *from,
			  uint64_t limit, struct state *to);

// For a frame whose rule starts from an sp that is only a guess: raises that until the rule finds a
// return address. From there on, all is exact again.
bool step_by_sliding(struct walker *w, const struct rule *rule, const struct frame *frame,
		     const struct state *from, struct state *to);

// For a frame whose rule needs a register that has been lost track of: tries what that last held,
// and each word that the callee may have saved it as.
bool step_by_finding_register(struct walker *w, const struct rule *rule, unsigned lost,
			      const struct frame *frame, const struct state *from,
			      struct state *to);

// A handler that never returns may keep no return address, and then no frame either. The kernel's
// lies right at its sp. So it does for a trampoline that a Breakpad file leaves out, or that lies
// in a library that is not at hand.
bool step_from_bare_handler(struct walker *w, const struct frame *frame, const struct state *from,
			    struct state *to);

// For a handler on an alternate stack: goes straight to what it interrupted, if the kernel's
// frame lies below `limit`.
bool step_off_alternate_stack(struct walker *w, const struct frame *frame, uint64_t limit,
			      struct state *to);

// Whether a back chain ends at `sp`, and above lie neither more frames nor the zeros that wiped
// them.
bool is_bottom_of_stack(struct walker *w, const struct frame *frame, uint64_t sp);

// Whether it is the start of one of V8's builtins, which a frame that was deoptimised returns to.
bool is_continuation(const struct module *module, uint64_t address);

// After a fault, Mono copies the registers below the stack, and makes it look as if the faulting
// instruction had called it from there. Given that frame, this puts its true state in `state`.
bool undo_faked_call(struct walker *w, const struct frame *frame, struct state *state);

// What comes before a return address, the worst first.
enum call_fit {
	FIT_NO_CODE,
	FIT_NO_CALL,
	FIT_UNSEEN,	// neither the snapshot nor an index shows the code
	FIT_TRAMPOLINE, // no call, and none needed
	FIT_ELSEWHERE,	// a call to another function, which may have passed control on
	FIT_POSSIBLE,	// a call, or else the inside of a function that a Breakpad file describes
	FIT_EXACT,	// a call to the callee's own function
};

enum call_fit call_fit(struct walker *w, const struct frame *callee, uint64_t return_address);

bool is_code(struct walker *w, uint64_t address);
// Whether it is certain that no code lay there.
bool is_nowhere(struct walker *w, uint64_t address);
const struct index_function *function_of(const struct frame *frame);
