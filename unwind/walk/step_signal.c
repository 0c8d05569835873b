// Stepping through the frame that the kernel makes for a signal handler.
#include "unwind/walk/step.h"

const struct trampoline *trampoline_in_memory(struct walker *w, uint64_t address,
					      bool may_be_inside, uint64_t *into)
{
	const struct arch *arch = w->arch;
	const struct memory *memory = &w->snapshot->memory;
	if (memory_at(memory, address).size == 0)
		return NULL;
	for (const struct trampoline *t = arch->trampolines;
	     t < arch->trampolines + arch->trampoline_count; t++) {
		// A context may start with a call, and so be returned to past its start.
		bool is_inside_possible = may_be_inside || t->starts_stack || t->pops;
		uint64_t reach = is_inside_possible ? code_pattern_size(&t->code) : 1;
		for (*into = 0; *into < reach; *into += t->code.unit_size)
			if (arch_code_matches(arch, &t->code, memory_at(memory, address - *into),
					      memory->big_endian))
				return t;
	}
	return NULL;
}

static bool read_signal_frame(struct walker *w, const struct trampoline *trampoline, uint64_t sp,
			      struct registers *out)
{
	const struct memory *memory = &w->snapshot->memory;
	uint64_t address = sp + trampoline->registers_at;
	return (!trampoline->by_pointer || read_word(w, address, &address)) &&
	       arch_read_registers(w->arch, LAYOUT_SIGNAL, memory_at(memory, address),
				   memory->big_endian, out);
}

// The pc may be wild and sp in a guard page, either being why the signal came. But not both.
static unsigned credibility(struct walker *w, const struct registers *r)
{
	uint64_t sp = r->value[w->arch->sp], word;
	return is_code(w, r->value[w->arch->pc] & w->code_mask) +
	       (sp % w->arch->register_size == 0 && read_word(w, sp, &word));
}

static bool guess_signal_frame(struct walker *w, uint64_t sp, struct registers *out)
{
	const struct arch *arch = w->arch;
	unsigned best = 0;
	for (const struct trampoline *t = arch->trampolines;
	     t < arch->trampolines + arch->trampoline_count; t++) {
		struct registers read;
		if (!t->starts_stack && read_signal_frame(w, t, sp, &read) &&
		    credibility(w, &read) > best) {
			best = credibility(w, &read);
			*out = read;
		}
	}
	return best > 0;
}

enum stop_reason step_through_signal(struct walker *w, const struct trampoline *trampoline,
				     uint64_t into, const struct state *from, struct state *to)
{
	if (!register_is_known(&from->registers, w->arch->sp) || from->sp_is_a_guess)
		return STOP_NO_UNWIND_INFO;
	uint64_t sp = from->registers.value[w->arch->sp];
	*to = (struct state){ .method = BY_SIGNAL_FRAME, .interrupted = true };
	if (!trampoline)
		return guess_signal_frame(w, sp, &to->registers) ? KEEP_WALKING
								 : STOP_NO_UNWIND_INFO;
	return read_signal_frame(w, trampoline, sp - (into ? trampoline->pops : 0), &to->registers)
		       ? KEEP_WALKING
		       : STOP_MEMORY_MISSING;
}
