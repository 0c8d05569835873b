// Indexes of code that no file holds. Safe from any thread.
#pragma once

#include "unwind/symbols/elf_symbols.h"
#include "unwind/symbols/source_map.h"
#include "unwind/tables/rule_table.h"

// All of it is borrowed.
struct generated_code {
	const struct rule_table *table; // settled; it also says where the code lies
	bool big_endian;
	const elf_symbol_list *symbols;
	const struct source_map *maps;
	size_t map_count;
	uint64_t image_size; // if it is described by one
};

// Appends to the empty buffer, and fails only for want of memory.
bool index_build_generated(const struct generated_code *code, struct buffer *out);
