// Compiles a Breakpad file's STACK records into rules. All here belongs to the table's thread.
#pragma once

#include "unwind/breakpad/formula.h"
#include "unwind/breakpad/sym_reader.h"
#include "unwind/symbols/elf_symbols.h"

// Adds the rows in layers above the table's own, and raises that past them. The table must have a
// CPU. `arguments` gains, for each function that says, how many bytes of them its callers push.
void sym_compile_rules(struct rule_table *table, const struct sym_file *file,
		       const elf_symbol_list *names, span_list *arguments,
		       struct sym_damage *damage);

// The rest is shared by the two kinds of record.

// The recipes that are not for a register, numbered after those that are.
enum {
	COLUMN_CFA = MAX_REGISTERS,
	COLUMN_RETURN,
	COLUMN_COUNT,
};

struct sym_compiler {
	struct rule_table *table;
	const elf_symbol_list *names; // all the module's
	struct sym_reader reader;
	struct formula_machine machine;
	struct buffer code[COLUMN_COUNT]; // what the recipes in hand borrow
};

// Takes offsets from the module's base.
void sym_add_row(struct sym_compiler *c, uint64_t start, uint64_t end,
		 const struct draft_rule *rule);

// Compiles a STACK CFI INIT record, and reads on through those that amend it.
void sym_compile_cfi(struct sym_compiler *c, const struct sym_record *init);
void sym_compile_win(struct sym_compiler *c, const struct sym_record *record);
