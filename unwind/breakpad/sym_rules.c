#include "unwind/breakpad/sym_rules.h"

// A line of twenty bytes can make a row and a new rule of a few hundred.
#define BUDGET_PER_BYTE 32

// Where records overlap, the first of these wins.
enum {
	LAYER_FRAME_DATA,
	LAYER_FPO,
	LAYER_CFI,
	LAYER_COUNT,
};

void sym_add_row(struct sym_compiler *c, uint64_t start, uint64_t end,
		 const struct draft_rule *rule)
{
	uint64_t base = c->table->code.base;
	rule_table_add(c->table, add_saturating(base, start), add_saturating(base, end), rule);
}

static void note_arguments(const struct sym_record *record, unsigned layer, span_list *arguments)
{
	struct span span = { .value = record->arguments_size, .rank = LAYER_COUNT - layer };
	if (code_span(&(struct code_range){ .end = UINT32_MAX }, record->address,
		      add_saturating(record->address, record->size), &span))
		vector_push(arguments, span);
}

void sym_compile_rules(struct rule_table *table, const struct sym_file *file,
		       const elf_symbol_list *names, span_list *arguments,
		       struct sym_damage *damage)
{
	struct sym_compiler c = { .table = table,
				  .names = names,
				  .reader = sym_reader_over(file, damage) };
	uint32_t first_layer = table->layer;
	formula_init(&c.machine, table->arch);
	table->budget = BUDGET_PER_BYTE * (file->whole.size + 16 * KIB);
	for (struct sym_record r; table->budget > 0 && sym_next(&c.reader, SYM_STACK, &r);) {
		// An amendment that is met here has lost its INIT, which was counted. The other
		// types of STACK WIN are for the kernel's frames, and say nothing that can be
		// followed.
		if (r.kind == SYM_CFI ||
		    (r.kind == SYM_WIN && r.win.type != WIN_FRAME_DATA && r.win.type != WIN_FPO))
			continue;
		unsigned layer = r.kind == SYM_CFI_INIT	 ? LAYER_CFI
				 : r.win.type == WIN_FPO ? LAYER_FPO
							 : LAYER_FRAME_DATA;
		table->layer = first_layer + layer;
		rule_table_begin_function(table, r.size, r.address == 0);
		if (r.kind == SYM_CFI_INIT) {
			sym_compile_cfi(&c, &r);
		} else {
			sym_compile_win(&c, &r);
			note_arguments(&r, layer, arguments);
		}
	}
	table->layer = first_layer + LAYER_COUNT;
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		table->rules.failed |= c.code[i].failed;
		buffer_deinit(&c.code[i]);
	}
}
