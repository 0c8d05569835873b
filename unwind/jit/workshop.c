#include "unwind/jit/workshop.h"

#include "unwind/code/derive.h"
#include "unwind/jit/names.h"
#include "unwind/probe/jit_streams.h"
#include "unwind/tables/cfi.h"

#define TRACING_COST 64	       // of a byte of code, against one of a table
#define TABLE_BUDGET (4 * MIB) // of one function

void workshop_deinit(struct workshop *w)
{
	rule_table_deinit(&w->table);
	vector_deinit(&w->symbols);
	source_map_deinit(&w->lines);
	buffer_deinit(&w->index);
	arena_deinit(&w->scratch);
}

bool workshop_spend(struct workshop *w, uint64_t cost)
{
	bool can_pay = cost <= w->jit->bytes_left;
	w->jit->bytes_left -= can_pay ? cost : 0;
	w->jit->is_over_budget |= !can_pay;
	return can_pay;
}

void workshop_place(struct workshop *w, struct address_range code, uint64_t bias)
{
	const struct arch *arch = w->jit->snapshot->arch;
	w->base = code.start & ~(uint64_t)arch->mode_bit;
	uint64_t start = (w->base - bias) & arch_address_mask(arch);
	uint64_t end = add_saturating(start, min_u64(code.end - w->base, UINT32_MAX));
	w->table = (struct rule_table){ .arch = arch,
					.code = { start, start, end },
					.warnings = &w->warnings,
					.budget = TABLE_BUDGET };
}

static uint32_t size_of(const struct workshop *w)
{
	return (uint32_t)(w->table.code.end - w->table.code.base);
}

void workshop_name(struct workshop *w, struct bytes name)
{
	struct jit_name parts = jit_name_parse(&w->scratch, name);
	if (parts.function)
		vector_push(&w->symbols,
			    (struct elf_symbol){ 0, size_of(w), parts.function, .sized = true });
	if (parts.file)
		vector_push(&w->lines.files, parts.file);
}

// JITs that keep no frame pointer and publish no tables still make frames in the usual ways.
static void trace(struct workshop *w, struct bytes instructions)
{
	uint32_t size = size_of(w);
	if (size > MAX_TRACED_FUNCTION_SIZE)
		return;
	struct bytes live = probe_peek(w->probe, w->base, size);
	struct code_piece piece = { w->table.code.base, live.size == size ? live : instructions };
	if (piece.contents.size != size || piece.address % w->table.arch->code_alignment != 0 ||
	    !workshop_spend(w, (uint64_t)TRACING_COST * size))
		return;
	struct object no_file = { .arch = w->table.arch, .big_endian = w->probe->big_endian };
	struct module_code code = { &no_file, no_file.arch, w->table.code, &w->symbols,
				    .pieces = { &piece, .count = 1 } };
	code_derive_rules(&code, &(call_list){ 0 }, UINT64_MAX, &w->table);
}

void workshop_finish(struct workshop *w, struct bytes instructions)
{
	rule_table_settle(&w->table);
	if (w->table.rows.count == 0)
		trace(w, instructions);
	struct source_map *lines = &w->lines;
	if (lines->files.count > 0 && lines->locations.count == 0)
		vector_push(&lines->locations, (struct location){ .file = 1 });
	if (lines->locations.count > 0)
		vector_push(&lines->located, (struct span){ .end = size_of(w) });
	struct generated_code code = { &w->table, w->probe->big_endian, &w->symbols, lines,
				       .map_count = 1 };
	w->scratch.failed |=
		source_map_lacked_memory(lines) || !index_build_generated(&code, &w->index);
}

void compile_dyn_function(struct workshop *w, const struct dyn_entry *entry,
			  const struct dyn_function *function)
{
	bool big_endian = w->probe->big_endian;
	struct table_bytes cie = { function->cie.contents, function->cie.address,
				   .big_endian = big_endian };
	struct table_bytes fde = { function->fde.contents, function->fde.address,
				   .big_endian = big_endian };
	if (workshop_spend(w, cie.contents.size + fde.contents.size))
		cfi_compile_function(&w->table, &cie, &fde,
				     entry->format == DYN_DEBUG_FRAME_TABLE ? SOURCE_DEBUG_FRAME
									    : SOURCE_EH_FRAME);
}
