// A module's machine code, and what is learnt from it for the sake of walks that have no tables.
// Snapshots seldom hold code and indexes never do, so this is the one time that it is read. It is
// borrowed from the file, and all here is safe from any thread.
#pragma once

#include "unwind/symbols/elf_symbols.h"

// A section or segment of it.
struct code_piece {
	uint64_t address;
	struct bytes contents;
};

struct module_code {
	const struct object *object;
	const struct arch *arch;
	struct code_range range;
	const elf_symbol_list *symbols;
	bool is_program, is_loader;
	bool has_named_entry; // there is no object, but it was ELF, whose programs begin at _start
	bool stands_alone;    // so any C library that it uses is inside it
	VECTOR(struct code_piece) pieces; // sorted and disjoint; none in a debug file
};

void module_code_init(struct module_code *code, const struct object *object,
		      struct code_range range, const elf_symbol_list *symbols);
void module_code_deinit(struct module_code *code);

static inline struct cursor code_cursor(const struct module_code *code,
					const struct code_piece *piece, uint64_t address)
{
	return cursor_at(piece->contents, address - piece->address,
			 arch_code_is_big_endian(code->arch, code->object->big_endian));
}

// Offsets from the module's base.
struct call_site {
	uint32_t returns_to; // with its mode bit
	uint32_t callee;     // 0 if the call is indirect
};

typedef VECTOR(struct call_site) call_list;

// Lists, in order of return address, all that would be a call if an instruction started there.
void code_find_calls(const struct module_code *code, call_list *calls);
