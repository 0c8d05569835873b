#include "tests/oracle/shadow.h"

#define LONGEST_X86_INSTRUCTION 15
// No branch in the last lines of a longjmp or a throw goes this far, until the one that leaves.
#define SHORTEST_JUMP 256

void shadow_deinit(struct shadow *shadow)
{
	vector_deinit(&shadow->callers);
	vector_deinit(&shadow->past);
}

// The frame that would resume if the function that has just been entered returned at once.
static struct caller caller_at_entry(const struct guest *guest, const struct context *context)
{
	const struct cpu *cpu = guest->cpu;
	uint64_t sp = context->word[cpu->sp];
	if (cpu->link == NO_WORD)
		return (struct caller){ .pc = guest_word(guest, sp), .sp = sp + cpu->word_size };
	return (struct caller){ .pc = cpu_code_address(cpu, context->word[cpu->link]), .sp = sp };
}

// A call leaves the address of the next instruction behind, and goes elsewhere. One that goes to
// the next instruction is only a way to read the pc.
static bool is_call(const struct guest *guest, const struct context *before,
		    const struct context *after)
{
	const struct cpu *cpu = guest->cpu;
	uint64_t from = before->word[cpu->pc], to = after->word[cpu->pc];
	if (cpu->link == NO_WORD && after->word[cpu->sp] != before->word[cpu->sp] - cpu->word_size)
		return false;
	uint64_t next = caller_at_entry(guest, after).pc;
	if (next <= from || next > from + LONGEST_X86_INSTRUCTION ||
	    (to >= from && to <= next + cpu->inline_data))
		return false;
	return cpu->link == NO_WORD || next == from + guest_instruction(guest, before).size;
}

// A MIPS stub calls the resolver, but has it return to the stub's own caller: in effect a tail
// call.
static bool is_lazy_stub(const struct shadow *shadow, const struct cpu *cpu,
			 const struct context *context)
{
	return cpu->lazy_link && shadow->callers.count > 0 &&
	       context->word[cpu->lazy_link] == vector_last(&shadow->callers)->pc &&
	       context->word[cpu->sp] == vector_last(&shadow->callers)->sp;
}

static void unwind_to(struct shadow *shadow, size_t depth)
{
	shadow->callers.count = depth;
	while (shadow->past.count > 0 && vector_last(&shadow->past)->depth > depth)
		shadow->past.count--;
}

// A throw lands with sp no lower than at the call that it abandons. A longjmp may land lower, with
// the arguments of setjmp still pushed.
static size_t depth_of_landing(const struct shadow *shadow, uint64_t pc, uint64_t sp)
{
	vector_each(past, &shadow->past)
		if (past->pc == pc && past->sp == sp)
			return past->depth;
	size_t depth = shadow->callers.count;
	while (depth > 0 && shadow->callers.items[depth - 1].sp <= sp)
		depth--;
	return depth;
}

// A recursive call may pass the same pc with a lower sp. An x86 callee may pop its arguments.
static bool resumes(const struct caller *caller, uint64_t pc, uint64_t sp)
{
	return pc == caller->pc && sp >= caller->sp;
}

enum move shadow_step(struct shadow *shadow, const struct guest *guest,
		      const struct context *before, const struct context *after,
		      struct caller *left)
{
	const struct cpu *cpu = guest->cpu;
	uint64_t from = before->word[cpu->pc], pc = after->word[cpu->pc], sp = after->word[cpu->sp];
	if (is_call(guest, before, after) && !is_lazy_stub(shadow, cpu, after)) {
		struct caller caller = caller_at_entry(guest, after);
		caller.callee = pc;
		vector_push(&shadow->callers, caller);
		return MOVE_CALL;
	}
	if (shadow->callers.count == 0)
		return MOVE_WITHIN;
	const struct caller *innermost = vector_last(&shadow->callers);
	if (resumes(innermost, pc, sp)) {
		*left = *innermost;
		unwind_to(shadow, shadow->callers.count - 1);
		vector_push(&shadow->past, (struct past_return){ pc, sp, shadow->callers.count });
		return MOVE_RETURN;
	}
	// A trampoline may be on another stack than the frame that it will resume.
	bool has_left_its_frame = !innermost->interrupted && sp > innermost->sp;
	if (!has_left_its_frame || max_u64(from, pc) - min_u64(from, pc) < SHORTEST_JUMP)
		return MOVE_WITHIN;
	unwind_to(shadow, depth_of_landing(shadow, pc, sp));
	return MOVE_JUMP;
}

void shadow_enter_handler(struct shadow *shadow, const struct guest *guest,
			  const struct context *before, const struct context *after)
{
	vector_push(&shadow->callers, (struct caller){ .pc = before->word[guest->cpu->pc],
						       .sp = before->word[guest->cpu->sp],
						       .interrupted = true });
	vector_push(&shadow->callers, caller_at_entry(guest, after));
	shadow_mark_eventful(shadow);
}

void shadow_catch_up(struct shadow *shadow, uint64_t pc, uint64_t sp)
{
	for (size_t i = 0; i < shadow->callers.count; i++)
		if (resumes(&shadow->callers.items[i], pc, sp))
			unwind_to(shadow, i);
}

void shadow_mark_eventful(struct shadow *shadow)
{
	vector_each(caller, &shadow->callers)
		caller->is_eventful = true;
}
