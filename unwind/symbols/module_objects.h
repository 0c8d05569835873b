// What a module's debug information is read from. All of it is borrowed.
#pragma once

#include "unwind/symbols/elf_symbols.h"

struct module_objects {
	const struct object *own; // in an order that depends on their contents alone
	size_t own_count;
	const struct object *companions; // in any order, and perhaps another module's
	size_t companion_count;
	const elf_symbol_list *symbols;
};
