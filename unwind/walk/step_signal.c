// Stepping through the frame that the kernel makes for a signal handler.
#include "unwind/walk/step.h"

#define CREDIBLE 2
#define GUARD_SIZE (4 * KIB)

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

// An overflow leaves sp a little below the stack.
static bool could_be_sp(struct walker *w, uint64_t sp)
{
	struct memory_range held = memory_from(&w->snapshot->memory, sp);
	return sp % w->arch->register_size == 0 && held.contents.size > 0 &&
	       held.address - sp < GUARD_SIZE;
}

// The pc may be wild, sp lost or the handler on another stack, but seldom two at once.
static unsigned credibility(struct walker *w, uint64_t handlers_sp, const struct registers *r)
{
	uint64_t sp = r->value[w->arch->sp];
	return is_code(w, r->value[w->arch->pc] & w->code_mask) + could_be_sp(w, sp) +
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

// amd64's signal frame starts so, with the bounds of the alternate stack that it tops.
enum {
	RESTORER,
	FLAGS,
	LINK,
	STACK_BASE,
	STACK_FLAGS,
	STACK_SIZE,
	HEAD_WORDS
};

static bool leads_off_alternate_stack(struct walker *w, uint64_t slot, uint64_t sp,
				      struct registers *out)
{
	uint64_t head[HEAD_WORDS];
	for (size_t i = 0; i < HEAD_WORDS; i++)
		if (!read_word(w, slot + i * sizeof *head, &head[i]))
			return false;
	uint64_t base = head[STACK_BASE], size = head[STACK_SIZE];
	return head[FLAGS] <= UINT8_MAX && head[LINK] == 0 && size < GIB && sp - base < size &&
	       base + size - slot < MAX_FRAME_SIZE && is_code(w, head[RESTORER]) &&
	       read_signal_frame(w, w->arch->trampolines, slot + sizeof *head, out) &&
	       out->value[w->arch->sp] - base >= size;
}

bool step_off_alternate_stack(struct walker *w, const struct frame *frame, uint64_t limit,
			      struct state *to)
{
	const struct arch *arch = w->arch;
	uint64_t size = sizeof(uint64_t), held = memory_at(&w->snapshot->memory, frame->sp).size;
	if (!w->platform->has_linux_signals || arch->link != NO_REGISTER || !frame->has_sp ||
	    arch->trampolines->registers_at != (HEAD_WORDS - FLAGS) * size)
		return false;
	uint64_t end = min_u64(limit, add_saturating(frame->sp, min_u64(held, MAX_FRAME_SIZE)));
	struct state found = { .method = BY_SCAN, .interrupted = true };
	for (uint64_t slot = frame->sp; slot < end && may_guess(w); slot += size) {
		if (leads_off_alternate_stack(w, slot, frame->sp, &found.registers)) {
			*to = found;
			return true;
		}
	}
	return false;
}
