#include "unwind/analysis/traces.h"

#define REACH (32 * KIB)
#define CALL_ALIGNMENT 16 // of the stack, where a call pushes its return address
#define FUNCTION_ALIGNMENT 16
#define HEADERS_SIZE (4 * KIB)
#define SMALL_NUMBER 16

static bool is_unseen(const struct module *module)
{
	return module && module->looked_up && !module->index;
}

struct trace_search traces_above(const struct snapshot *s, const struct frame *frame,
				 const struct frame *caller)
{
	struct trace_search search = { .snapshot = s, .leaf_slot = frame->sp };
	bool may_have_skipped = !caller || (caller->method == BY_FRAME_POINTER && caller->has_sp &&
					    caller->module != frame->module);
	if (s->system != SYSTEM_LINUX || !frame->has_sp || !is_unseen(frame->module) ||
	    !may_have_skipped)
		return search;
	// An overflow leaves sp below the stack.
	uint64_t size = s->arch->register_size, held = memory_from(&s->memory, frame->sp).address;
	search.slot = (held - frame->sp < MIB ? held : frame->sp) & -size;
	search.end = min_u64(add_saturating(search.slot, REACH),
			     caller ? caller->sp - min_u64(size, caller->sp) : UINT64_MAX);
	return search;
}

// An old pointer whose lower half was overwritten by a flag or a count still points into its
// module, at a page that differs from run to run.
static bool looks_half_overwritten(uint64_t word)
{
	return word % SMALLEST_PAGE < SMALL_NUMBER;
}

// Functions are aligned, so such an address is far likelier a pointer to one.
static bool could_be_return(const struct trace_search *search, uint64_t slot, uint64_t word)
{
	const struct snapshot *s = search->snapshot;
	bool is_pushed = s->arch->link == NO_REGISTER;
	bool is_likely = word % FUNCTION_ALIGNMENT != 0 && !looks_half_overwritten(word);
	return (is_likely || (is_pushed && slot == search->leaf_slot)) &&
	       (!is_pushed || (slot + s->arch->register_size) % CALL_ALIGNMENT == 0) &&
	       snapshot_may_be_executable(s, word);
}

bool trace_next(struct trace_search *search, struct frame *trace)
{
	const struct snapshot *s = search->snapshot;
	struct memory_range recent = { 0 };
	for (uint64_t word, size = s->arch->register_size;
	     search->slot < search->end &&
	     memory_read(&s->memory, &recent, search->slot, size, &word);) {
		uint64_t slot = search->slot;
		search->slot = add_saturating(slot, size);
		struct module *module =
			could_be_return(search, slot, word) ? snapshot_module_at(s, word) : NULL;
		if (!is_unseen(module) || word - module->start < HEADERS_SIZE)
			continue;
		*trace = (struct frame){ .pc = word & ~(uint64_t)s->arch->mode_bit,
					 .module = module,
					 .method = BY_SCAN,
					 .step_back = (uint8_t)s->arch->call_step };
		return true;
	}
	return false;
}
