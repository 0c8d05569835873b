// Judging whether an address is one that a function could return to.
#include "unwind/walk/step.h"

// Linux maps nothing below this by default, and no system gives a program the top byte.
#define NULL_PAGES (4 * KIB)
#define HIGHEST_USER_ADDRESS (UINT64_MAX >> 8)
#define LONGEST_CALL 8
#define LAST_FUNCTION_SIZE KIB // if nothing says

const struct index_function *function_of(const struct frame *frame)
{
	const struct index *index = index_of(frame);
	return index ? index_function(index, frame_address(frame) - frame->module->base) : NULL;
}

bool is_code(struct walker *w, uint64_t address)
{
	const struct module *module = bound_module_at(w->binder, address);
	if (!module)
		return snapshot_is_executable(w->snapshot, address);
	uint64_t offset = address - module->base;
	return !module->index || module->index->header->lacks_layout ||
	       (offset >= module->index->header->code_start &&
		offset < module->index->header->code_end);
}

bool is_nowhere(struct walker *w, uint64_t address)
{
	if (is_code(w, address) || snapshot_is_executable(w->snapshot, address))
		return false;
	return w->snapshot->executable.count > 0 || address < NULL_PAGES ||
	       address > HIGHEST_USER_ADDRESS || bound_module_at(w->binder, address);
}

static enum call_fit fit_by_index(const struct frame *callee, const struct module *module,
				  uint64_t offset)
{
	const struct index_function *function = function_of(callee);
	bool is_same_module = module == callee->module;
	unsigned tag;
	if (!index_return(module->index, offset, &tag))
		return FIT_NO_CALL;
	// A library may call its own functions as it would another's. A program never does.
	if (tag == CALLEE_IMPORTED && is_same_module && !module->index->header->soname)
		return function ? FIT_ELSEWHERE : FIT_POSSIBLE;
	if (tag == CALLEE_UNKNOWN || tag == CALLEE_IMPORTED)
		return FIT_POSSIBLE;
	return is_same_module && function && tag == callee_tag(function->name) ? FIT_EXACT
									       : FIT_ELSEWHERE;
}

static enum call_fit fit_by_memory(struct walker *w, uint64_t address, unsigned mode)
{
	const struct arch *arch = w->arch;
	const struct memory *memory = &w->snapshot->memory;
	enum call_fit fit = FIT_UNSEEN;
	for (uint64_t size = arch->code_alignment; size <= LONGEST_CALL;
	     size += arch->code_alignment) {
		struct cursor c =
			cursor_over(bytes_clip(memory_at(memory, address - size), 0, size),
				    arch_code_is_big_endian(arch, memory->big_endian));
		uint64_t target;
		if (c.size < size)
			break;
		if (arch->read_call(&c, address - size + mode, &target) && !c.failed &&
		    c.pos == size && (target == INDIRECT_CALL || is_code(w, target & w->code_mask)))
			return FIT_POSSIBLE;
		fit = size == LONGEST_CALL ? FIT_NO_CALL : FIT_UNSEEN;
	}
	return fit;
}

// A Breakpad file shows no calls, but it does show functions. A pointer to one is no return
// address.
static bool is_inside_function(const struct module *module, uint64_t address)
{
	const struct index *index = module ? module->index : NULL;
	if (!index || !index_rests_on_breakpad(index))
		return false;
	uint64_t offset = address - module->base;
	const struct index_function *function = index_function(index, offset);
	if (function && function->start == offset)
		return false;
	// The last name has no end, and so covers the module's data too.
	return (index_function(index, offset - 1) &&
		offset <= (uint64_t)index->header->code_end + LAST_FUNCTION_SIZE) ||
	       index_rule(index, offset - 1);
}

static bool starts_trampoline(struct walker *w, const struct module *module, uint64_t address)
{
	const struct landmark *landmark =
		module && module->index ? index_landmark(module->index, address - module->base)
					: NULL;
	if (landmark && landmark->kind == LANDMARK_TRAMPOLINE)
		return landmark->start == address - module->base;
	return trampoline_in_memory(w, address, false, &(uint64_t){ 0 }) != NULL;
}

enum call_fit call_fit(struct walker *w, const struct frame *callee, uint64_t return_address)
{
	uint64_t address = return_address & w->code_mask;
	unsigned mode = return_address & w->arch->mode_bit;
	if (address % w->arch->code_alignment != 0 ||
	    (!is_code(w, address - 1) && !is_code(w, address)))
		return FIT_NO_CODE;
	const struct module *module = bound_module_at(w->binder, address - 1);
	enum call_fit fit = module && module->index && module->index->returns.count > 0
				    ? fit_by_index(callee, module, address + mode - module->base)
				    : fit_by_memory(w, address, mode);
	if (fit == FIT_UNSEEN && is_inside_function(module, address))
		return FIT_POSSIBLE;
	// An interpreter pushes a return address, and jumps.
	if (fit == FIT_NO_CALL && (module_is_generated(module) || is_continuation(module, address)))
		return FIT_UNSEEN;
	return fit == FIT_NO_CALL && starts_trampoline(w, module, address) ? FIT_TRAMPOLINE : fit;
}
