// Return addresses that a runtime put on the stack itself, with no call.
#include "unwind/walk/step.h"

#define MONO_CONTEXT_REACH 16 // words above sp
#define MONO_DETOUR_SIZE (8 * KIB)

bool is_continuation(const struct module *module, uint64_t address)
{
	const struct index *index = module ? module->index : NULL;
	const struct index_function *function =
		index ? index_function(index, address - module->base) : NULL;
	return function && function->start == address - module->base &&
	       bytes_start_with(index_string(index, function->name), "Builtins_");
}

static bool read_mono_context(struct walker *w, uint64_t address, struct registers *out)
{
	static const char *const names[] = { "rax", "rcx", "rdx", "rbx", "rsp", "rbp",
					     "rsi", "rdi", "r8",  "r9",	 "r10", "r11",
					     "r12", "r13", "r14", "r15", "rip" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		unsigned slot = arch_slot_by_name(w->arch, names[i]);
		uint64_t value;
		if (slot == NO_REGISTER || !read_word(w, address + i * sizeof value, &value))
			return false;
		register_set(out, slot, value);
	}
	return true;
}

bool undo_faked_call(struct walker *w, const struct frame *frame, struct state *state)
{
	if (state->interrupted || !frame->has_sp)
		return false;
	struct state found = { .method = BY_SCAN, .interrupted = true };
	for (uint64_t n = 0; n < MONO_CONTEXT_REACH && may_guess(w); n++) {
		if (!read_mono_context(w, frame->sp + n * sizeof n, &found.registers))
			return false;
		uint64_t rise = found.registers.value[w->arch->sp] - frame->sp;
		if (pc_of(w, &found) == frame->pc && rise > 0 && rise < MONO_DETOUR_SIZE) {
			*state = found;
			return true;
		}
	}
	return false;
}
