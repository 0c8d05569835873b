#include "unwind/code/landmarks.h"

#include "unwind/code/sketch_rule.h"

#define MAX_ENTRY_SIZE 256
#define MAX_PATTERN_SIZE 32
#define USUAL_ENTRY_SIZE 128
#define USUAL_TRAMPOLINE_SIZE 12

// clang-format off
static const struct {
	const char *name;
	enum landmark_kind kind;
} first_functions[] = {
	{ "clone", LANDMARK_THREAD_START },   { "clone3", LANDMARK_THREAD_START },
	{ "__clone", LANDMARK_THREAD_START }, { "__clone3", LANDMARK_THREAD_START },
	{ "__bionic_clone", LANDMARK_THREAD_START },
	{ "__libc_start_main", LANDMARK_MAY_BE_FIRST }, { "__libc_init", LANDMARK_MAY_BE_FIRST },
	{ "__start_thread", LANDMARK_MAY_BE_FIRST },
	{ "runtime.goexit", LANDMARK_OUTERMOST }, { "runtime.mstart", LANDMARK_OUTERMOST },
	{ "runtime.rt0_go", LANDMARK_OUTERMOST }, { "runtime.mcall", LANDMARK_OUTERMOST },
};
// clang-format on

static bool is_named(const char *symbol, const char *name)
{
	size_t size = strlen(name);
	return strncmp(symbol, name, size) == 0 &&
	       (!symbol[size] || symbol[size] == '@' || strcmp(symbol + size, ".abi0") == 0);
}

// Anybody may call a function clone, so that name counts only beside the rest of a C library.
// Returns whether this is one.
static bool find_first_functions(const struct module_code *code, landmark_list *landmarks)
{
	bool is_libc = false;
	vector_each(symbol, code->symbols) {
		for (size_t i = 0; i < COUNT_OF(first_functions); i++) {
			enum landmark_kind kind = first_functions[i].kind;
			if (*symbol->name != *first_functions[i].name ||
			    !is_named(symbol->name, first_functions[i].name))
				continue;
			vector_push(landmarks,
				    (struct landmark){ symbol->start, symbol->end, kind, 0 });
			is_libc |= kind == LANDMARK_MAY_BE_FIRST;
		}
	}
	vector_each(landmark, landmarks)
		if (landmark->kind == LANDMARK_THREAD_START && !is_libc)
			landmark->kind = LANDMARK_MAY_BE_FIRST;
	return is_libc;
}

// With no code to look at, names must do. One with no size may run on over nameless functions.
static void find_by_name_alone(const struct module_code *code, landmark_list *landmarks)
{
	static const char *const trampolines[] = {
		"__restore_rt",		 "__restore",
		"__kernel_rt_sigreturn", "__kernel_sigreturn",
		"__default_sa_restorer", "__default_rt_sa_restorer",
		"__vdso_rt_sigreturn",	 "runtime.sigreturn__sigaction",
		"runtime.sigreturn",
	};
	vector_each(landmark, landmarks)
		if (!elf_symbol_at(code->symbols, landmark->start)->sized)
			landmark->end = (uint32_t)min_u64(landmark->end, (uint64_t)landmark->start +
										 MAX_ENTRY_SIZE);
	vector_each(symbol, code->symbols) {
		uint64_t start = symbol->start;
		if (code->has_named_entry &&
		    (is_named(symbol->name, "_start") || is_named(symbol->name, "__start"))) {
			uint64_t end = symbol->sized ? symbol->end : start + USUAL_ENTRY_SIZE;
			vector_push(landmarks,
				    (struct landmark){ symbol->start,
						       (uint32_t)min_u64(end, symbol->end),
						       LANDMARK_OUTERMOST, 0 });
		}
		for (size_t i = 0; i < COUNT_OF(trampolines); i++)
			if (is_named(symbol->name, trampolines[i]))
				vector_push(landmarks,
					    (struct landmark){
						    symbol->start,
						    (uint32_t)min_u64(start + USUAL_TRAMPOLINE_SIZE,
								      symbol->end),
						    LANDMARK_TRAMPOLINE, UNSEEN_TRAMPOLINE });
	}
}

// With no symbol to give its size, it ends where anything else is seen to start. A program's ends
// with its call into libc, which never returns; a dynamic linker's goes on to run constructors.
static uint32_t end_of_entry(const struct module_code *code, const call_list *calls,
			     const struct rule_table *table, uint32_t entry)
{
	uint64_t end = min_u64((uint64_t)entry + MAX_ENTRY_SIZE, UINT32_MAX);
	vector_each(symbol, code->symbols)
		if (symbol->start > entry && symbol->sized)
			end = min_u64(end, symbol->start);
	vector_each(call, calls) {
		if ((call->returns_to ^ code->object->entry) & code->arch->mode_bit)
			continue; // code in one mode often reads as a call in the other
		if (call->callee > entry &&
		    (call->callee > call->returns_to || call->returns_to > end))
			end = min_u64(end, call->callee);
		bool calls_helper = call->callee - entry < MAX_ENTRY_SIZE;
		if (call->returns_to > entry && !code->is_loader && !calls_helper)
			end = min_u64(end, call->returns_to & ~(uint32_t)code->arch->mode_bit);
	}
	vector_each(row, &table->rows) {
		if (row->start > entry)
			end = min_u64(end, row->start);
		else if (row->end > entry && row->rank >= SOURCE_EH_FRAME)
			return entry; // it may be any function, and its table can speak for it
	}
	return (uint32_t)end;
}

static void find_entry(const struct module_code *code, const call_list *calls,
		       const struct rule_table *table, landmark_list *landmarks)
{
	const struct object *object = code->object;
	uint64_t address =
		object_function_entry(object, object->entry) & ~(uint64_t)code->arch->mode_bit;
	struct span span;
	if (!code_span(&code->range, address, add_saturating(address, 1), &span))
		return;
	const struct elf_symbol *symbol = elf_symbol_at(code->symbols, span.start);
	uint32_t end = symbol && symbol->sized && !code->is_loader
			       ? symbol->end
			       : end_of_entry(code, calls, table, span.start);
	vector_push(landmarks,
		    (struct landmark){ span.start, end,
				       code->is_program || code->is_loader ? LANDMARK_OUTERMOST
									   : LANDMARK_ENTRY,
				       0 });
}

static void find_trampoline(const struct module_code *code, const struct code_piece *piece,
			    uint16_t number, landmark_list *landmarks)
{
	const struct arch *arch = code->arch;
	const struct code_pattern *pattern = &arch->trampolines[number].code;
	bool big_endian = arch_code_is_big_endian(arch, code->object->big_endian);
	uint8_t head[MAX_PATTERN_SIZE];
	size_t size = (size_t)pattern->unit_size * (pattern->count - pattern->branches);
	for (size_t i = 0; i < size; i++) {
		size_t place = i % pattern->unit_size;
		head[i] = (uint8_t)(pattern->units[i / pattern->unit_size] >>
				    8 * (big_endian ? pattern->unit_size - 1 - place : place));
	}
	const uint8_t *found;
	for (struct bytes rest = piece->contents;
	     rest.size > 0 && (found = memmem(rest.data, rest.size, head, size));
	     rest = bytes_from(rest, 1)) {
		rest = bytes_from(rest, (size_t)(found - rest.data));
		uint64_t address = piece->address + piece->contents.size - rest.size;
		uint32_t start = (uint32_t)(address - code->range.base);
		if (address % pattern->unit_size == 0 &&
		    arch_code_matches(arch, pattern, rest, code->object->big_endian))
			vector_push(landmarks,
				    (struct landmark){ start, start + code_pattern_size(pattern),
						       LANDMARK_TRAMPOLINE, number });
	}
}

static bool has_frame_by_table(const struct module_code *code, const struct rule_table *table,
			       uint32_t offset)
{
	const struct rule *rule = rule_at(table, table->rows.count, offset);
	struct sketch fresh = sketch_at_entry(code->arch);
	return rule && sketch_refutes_rule(code->arch, &fresh, rule);
}

static int by_start(const void *left, const void *right)
{
	const struct landmark *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->trampoline, b->trampoline);
}

void code_find_landmarks(const struct module_code *code, const call_list *calls,
			 const struct rule_table *table, landmark_list *landmarks)
{
	// The few instructions that start a stack could turn up in anybody's code.
	bool may_hold_libc = find_first_functions(code, landmarks) || code->stands_alone;
	if (code->pieces.count == 0)
		find_by_name_alone(code, landmarks);
	if (code->object) {
		find_entry(code, calls, table, landmarks);
		vector_each(piece, &code->pieces)
			for (uint16_t number = 0; number < code->arch->trampoline_count; number++)
				if (may_hold_libc || !code->arch->trampolines[number].starts_stack)
					find_trampoline(code, piece, number, landmarks);
	}

	// One trampoline may be the tail of another. Anything else gives way to what starts in it.
	vector_sort(landmarks, by_start);
	size_t kept = 0;
	vector_each(landmark, landmarks) {
		struct landmark *last = kept ? &landmarks->items[kept - 1] : NULL;
		bool overlaps = last && landmark->start < last->end;
		bool is_refuted = landmark->kind == LANDMARK_TRAMPOLINE &&
				  landmark->trampoline != UNSEEN_TRAMPOLINE &&
				  code->arch->trampolines[landmark->trampoline].starts_stack &&
				  has_frame_by_table(code, table, landmark->start);
		if (landmark->start >= landmark->end || is_refuted ||
		    (overlaps &&
		     (last->kind == LANDMARK_TRAMPOLINE || last->start == landmark->start)))
			continue;
		if (overlaps)
			last->end = landmark->start;
		landmarks->items[kept++] = *landmark;
	}
	landmarks->count = kept;
}
