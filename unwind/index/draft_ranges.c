// The two parts of an index that are plain ranges of code: rules and functions.
#include "unwind/index/draft.h"

#include "unwind/index/address_map.h"
#include "unwind/symbols/demangle.h"

enum function_rank {
	FROM_LABEL,
	FROM_SYMBOL,
	FROM_DEBUG_INFO
};

struct named_range {
	uint32_t start;
	const char *name;
};

void draft_map(struct index_draft *draft, enum index_part part, number_list *offsets)
{
	address_map_write(&draft->parts[part], offsets->items, offsets->count);
	draft->lacked_memory |= offsets->failed;
	vector_deinit(offsets);
}

static void add_row(struct index_draft *draft, number_list *offsets, uint32_t offset,
		    uint32_t value)
{
	vector_push(offsets, offset);
	uint16_t narrow = (uint16_t)value;
	size_t size = draft->header.rule_row_size;
	buffer_append(&draft->parts[PART_RULE_ROWS], size == 2 ? (void *)&narrow : &value, size);
}

void draft_rules(struct index_draft *draft, const struct rule_table *table)
{
	const struct buffer *pool = &table->rules.pool;
	buffer_append(&draft->parts[PART_RULES], pool->data, pool->size);
	draft->header.rule_row_size = pool->size / 4 < UINT16_MAX ? 2 : 4;

	number_list offsets = { 0 };
	vector_each(row, &table->rows) {
		add_row(draft, &offsets, row->start,
			1 + interned_offset(&table->rules, row->value) / 4);
		if (row == vector_last(&table->rows) || row[1].start > row->end)
			add_row(draft, &offsets, row->end, 0);
	}
	draft_map(draft, PART_RULE_MAP, &offsets);
}

// Aliases may be different functions that came to the same code. Only one of them is described, and
// the name must be that one's, to go with its lines.
static bool may_be_anothers(const struct elf_symbol *symbol, const struct source_function *function,
			    const char *described)
{
	return symbol->has_aliases &&
	       (function->is_folded || (is_mangled(symbol->name) && can_demangle(described)));
}

// A symbol at the entry is the better name: it is what the program was linked by.
static const char *function_name(const elf_symbol_list *symbols, const struct source_map *map,
				 uint32_t number)
{
	const struct source_function *function = &map->functions.items[number - 1];
	const struct elf_symbol *symbol = elf_symbol_at(symbols, function->entry);
	const char *described = map->names.items[function->name - 1];
	if (!symbol || !described)
		return symbol ? symbol->name : described;
	bool unreadable = is_mangled(symbol->name) && !can_demangle(symbol->name);
	return unreadable || may_be_anothers(symbol, function, described) ? described
									  : symbol->name;
}

void draft_functions(struct index_draft *draft, const elf_symbol_list *symbols,
		     const struct source_map *maps, size_t map_count)
{
	VECTOR(struct named_range) ranges = { 0 };
	span_list spans = { 0 };
	vector_each(symbol, symbols) {
		struct span span = { symbol->start, symbol->end, (uint32_t)ranges.count,
				     symbol->sized ? FROM_SYMBOL : FROM_LABEL };
		if (vector_push(&ranges, (struct named_range){ span.start, symbol->name }))
			vector_push(&spans, span);
	}
	for (size_t i = 0; i < map_count; i++) {
		const struct source_map *map = &maps[i];
		vector_each(part, &map->function_spans) {
			struct span span = { part->start, part->end, (uint32_t)ranges.count,
					     FROM_DEBUG_INFO };
			const char *name = function_name(symbols, map, part->value);
			if (name && vector_push(&ranges, (struct named_range){ span.start, name }))
				vector_push(&spans, span);
		}
	}
	spans_flatten(&spans);

	number_list offsets = { 0 };
	for (size_t i = 0; i < spans.count && ranges.items; i++) {
		const struct span *span = &spans.items[i];
		const struct named_range *range = &ranges.items[span->value];
		struct index_function function = { range->start, span->end,
						   draft_name(draft, range->name) };
		buffer_append(&draft->parts[PART_FUNCTIONS], &function, sizeof function);
		vector_push(&offsets, span->start);
	}
	draft_map(draft, PART_FUNCTION_MAP, &offsets);
	draft->lacked_memory |= ranges.failed || spans.failed;
	vector_deinit(&ranges);
	vector_deinit(&spans);
}
