// All of one module's Breakpad files, and how they share it with its ELF files: at each address,
// the best that has anything to say is heard. A zeroed set is empty and ready. It borrows the
// files' bytes, and belongs to one thread.
#pragma once

#include "unwind/breakpad/sym_source.h"
#include "unwind/symbols/elf_symbols.h"
#include "unwind/tables/rule_table.h"

struct sym_member {
	struct sym_file file;
	unsigned kinds; // of record, as far as they tell a richer file from a poorer
	struct sym_damage damage;
	sym_name_list names;
	struct source_map map;
};

struct sym_set {
	VECTOR(struct sym_member) members;
	// How many bytes of arguments each function's callers push, where the files say so.
	span_list arguments;
};

// These are called in the order given here.

// Puts the richest first, by their contents alone. Leaves out copies, and files that are not of the
// module `debug_id`, or with NULL of the richest's.
void sym_set_settle(struct sym_set *set, const char *debug_id, struct warnings *warnings);

// Reads each member's names and map, for the code in that range.
void sym_set_read(struct sym_set *set, struct code_range code, bool skip_lines);

// Lists the ELF symbols, and with them the members' names for whatever code neither those nor
// the maps of the DWARF name. The names last as long as the set.
void sym_set_list_names(struct sym_set *set, const elf_symbol_list *symbols,
			const struct source_map *maps, size_t map_count, struct code_range code,
			elf_symbol_list *out);

// Adds rules that yield to those already in the table, and leaves `arguments` sorted and disjoint.
void sym_set_compile(struct sym_set *set, const elf_symbol_list *names, struct rule_table *table);

// One warning for each member that is damaged. Returns false if memory ran out at any point.
bool sym_set_finish(const struct sym_set *set, struct warnings *warnings);

void sym_set_deinit(struct sym_set *set);
