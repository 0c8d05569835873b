// Which of several split units belongs to a skeleton. Compilers leave the code out of a unit's id,
// so builds that differ only in a function's body, or in a flag, have the same id for units that
// describe different code. A ruler belongs to one thread, and borrows from the DWARF.
#pragma once

#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/elf_symbols.h"

struct ruler {
	const elf_symbol_list *symbols;
	VECTOR(uint32_t) marks; // sorted: where the skeleton's lines change
	bool lacked_memory;
};

#define FIT_OF_DAMAGE INT64_MIN

void ruler_init(struct ruler *ruler, const struct dwarf_unit *skeleton,
		const elf_symbol_list *symbols);
void ruler_deinit(struct ruler *ruler);

// Counts a joined unit's functions that are as long as their symbols, and the ends of its inlined
// calls that lie where the line changes; less those that are not.
int64_t ruler_fit(struct ruler *ruler, const struct dwarf_unit *split);
