// The functions in a module's ELF symbol tables. Names are borrowed from the files.
#pragma once

#include "unwind/objects/code_range.h"

struct elf_symbol {
	uint32_t start, end; // offsets from the module's base
	const char *name;
	bool sized;    // if not, `end` is the next symbol or the end of the section
	uint8_t mode;  // the lowest bit of its address, where that picks the instruction set
	bool is_label; // rather than a function
	bool has_aliases;
	uint32_t drawbacks; // as a name for its address; the alias with the least is kept
};

typedef VECTOR(struct elf_symbol) elf_symbol_list;

// Whether it has more names than the dynamic linker needs.
bool has_symbol_table(const struct object *object);

// Lists one symbol to an address, in order of address. The first object is the one that loads.
void elf_symbols_read(elf_symbol_list *symbols, const struct object *objects, size_t object_count,
		      struct code_range code);

// The last symbol that starts at or below the offset, or NULL.
const struct elf_symbol *elf_symbol_before(const elf_symbol_list *symbols, uint32_t offset);
// The symbol that starts exactly there, or NULL.
const struct elf_symbol *elf_symbol_at(const elf_symbol_list *symbols, uint32_t offset);
