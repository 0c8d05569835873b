#include "unwind/symbols/dwarf_fit.h"

#include "unwind/symbols/dwarf_lines.h"
#include "unwind/symbols/dwarf_ranges.h"
#include "unwind/symbols/dwarf_tree.h"

struct extents {
	const struct dwarf_unit *unit;
	span_list functions, calls;
	bool is_damaged;
};

void ruler_init(struct ruler *ruler, const struct dwarf_unit *skeleton,
		const elf_symbol_list *symbols)
{
	struct source_map map = { 0 };
	struct line_table lines = { 0 };
	*ruler = (struct ruler){ .symbols = symbols };
	line_table_read(&lines, skeleton, &map);
	vector_each(row, &lines.rows)
		vector_push(&ruler->marks, row->offset);
	vector_each(sequence, &lines.sequences)
		vector_push(&ruler->marks, sequence->end);
	vector_sort(&ruler->marks, compare_u32);
	line_table_deinit(&lines);
	ruler->lacked_memory = source_map_lacked_memory(&map) || ruler->marks.failed;
	source_map_deinit(&map);
}

void ruler_deinit(struct ruler *ruler)
{
	vector_deinit(&ruler->marks);
}

static bool is_marked(const struct ruler *ruler, uint32_t offset)
{
	return ruler->marks.count > 0 &&
	       bsearch(&offset, ruler->marks.items, ruler->marks.count, sizeof offset, compare_u32);
}

static uint32_t collect(void *visitor, const struct die *die, uint64_t offset, uint32_t context)
{
	(void)offset, (void)context;
	struct extents *e = visitor;
	span_list *spans = die->abbrev->role == ROLE_FUNCTION ? &e->functions : &e->calls;
	e->is_damaged |=
		dwarf_is_spent(e->unit->dwarf) || !die_append_ranges(e->unit, die, 0, spans);
	return 0;
}

static int64_t count_fit(const struct ruler *ruler, const struct extents *e)
{
	int64_t fit = 0;
	vector_each(call, &e->calls) {
		fit += is_marked(ruler, call->start) ? 1 : -1;
		fit += is_marked(ruler, call->end) ? 1 : -1;
	}
	vector_each(function, &e->functions) {
		const struct elf_symbol *symbol = elf_symbol_at(ruler->symbols, function->start);
		fit += symbol && symbol->end == function->end ? 1 : -1;
	}
	return fit;
}

int64_t ruler_fit(struct ruler *ruler, const struct dwarf_unit *split)
{
	struct extents e = { .unit = split };
	scope_list scopes = { 0 };
	bool is_sound = dwarf_tree_scan(split, &scopes, collect, &e) && !e.is_damaged;
	int64_t fit = is_sound ? count_fit(ruler, &e) : FIT_OF_DAMAGE;
	ruler->lacked_memory |= e.functions.failed || e.calls.failed;
	vector_deinit(&scopes);
	vector_deinit(&e.functions);
	vector_deinit(&e.calls);
	return fit;
}
