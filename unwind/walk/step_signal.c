// Stepping through the frame that the kernel makes for a signal handler.
#include "unwind/walk/step.h"

#define CREDIBLE 2

const struct trampoline *trampoline_in_memory(struct walker *w, uint64_t address,
					      bool may_be_inside, uint64_t *into)
{
	const struct arch *arch = w->arch;
	const struct memory *memory = &w->snapshot->memory;
	if (!w->platform->has_linux_signals || memory_at(memory, address).size == 0)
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

// The pc may be wild, sp in a guard page or the handler on another stack, but seldom two at once.
static unsigned credibility(struct walker *w, uint64_t handlers_sp, const struct registers *r)
{
	uint64_t sp = r->value[w->arch->sp], word;
	return is_code(w, r->value[w->arch->pc] & w->code_mask) +
	       (sp % w->arch->register_size == 0 && read_word(w, sp, &word)) +
	       (sp - handlers_sp >= SMALLEST_SIGNAL_FRAME && sp - handlers_sp <= MAX_FRAME_SIZE);
}

static bool guess_layout(struct walker *w, uint64_t sp, struct registers *out)
{
	const struct arch *arch = w->arch;
	unsigned best = CREDIBLE - 1;
	for (const struct trampoline *t = arch->trampolines;
	     t < arch->trampolines + arch->trampoline_count; t++) {
		struct registers read;
		if (!t->starts_stack && read_signal_frame(w, t, sp, &read) &&
		    credibility(w, sp, &read) > best) {
			best = credibility(w, sp, &read);
			*out = read;
		}
	}
	return best >= CREDIBLE;
}

// The handler was entered with the interrupted fp, or with one that points at a copy of it.
static bool continues_chain(struct walker *w, const struct registers *handlers,
			    const struct registers *restored)
{
	const struct arch *arch = w->arch;
	for (size_t i = 0; i < arch->frame_record_count; i++) {
		unsigned slot = arch->frame_records[i].fp;
		uint64_t fp = handlers->value[slot], copy;
		if (register_is_known(handlers, slot) && fp != 0 &&
		    (restored->value[slot] == fp ||
		     (read_word(w, fp, &copy) && restored->value[slot] == copy)))
			return true;
	}
	return false;
}

static bool find_above(struct walker *w, const struct trampoline *trampoline,
		       const struct registers *from, struct registers *out)
{
	uint64_t lowest = from->value[w->arch->sp];
	for (uint64_t sp = lowest; sp - lowest < MAX_FRAME_SIZE && may_guess(w);
	     sp += w->arch->register_size) {
		bool is_credible = trampoline ? read_signal_frame(w, trampoline, sp, out) &&
							credibility(w, sp, out) >= CREDIBLE
					      : guess_layout(w, sp, out);
		if (is_credible && continues_chain(w, from, out))
			return true;
	}
	return false;
}

enum stop_reason step_through_signal(struct walker *w, const struct trampoline *trampoline,
				     uint64_t into, const struct state *from, struct state *to)
{
	if (!w->platform->has_linux_signals || !register_is_known(&from->registers, w->arch->sp))
		return STOP_NO_UNWIND_INFO;
	uint64_t sp = from->registers.value[w->arch->sp];
	*to = (struct state){ .method = from->sp_is_a_guess ? BY_SCAN : BY_SIGNAL_FRAME,
			      .interrupted = true };
	if (trampoline && !from->sp_is_a_guess)
		return read_signal_frame(w, trampoline, sp - (into ? trampoline->pops : 0),
					 &to->registers)
			       ? KEEP_WALKING
			       : STOP_MEMORY_MISSING;
	bool found = from->sp_is_a_guess
			     ? find_above(w, trampoline, &from->registers, &to->registers)
			     : guess_layout(w, sp, &to->registers);
	return found ? KEEP_WALKING : STOP_NO_UNWIND_INFO;
}
