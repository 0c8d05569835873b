#include "unwind/tables/rule_table.h"

#include "base/sort.h"
#include "unwind/tables/expression.h"

union packed_rule {
	struct rule rule;
	uint8_t bytes[MAX_RULE_SIZE];
};

void rule_table_deinit(struct rule_table *table)
{
	interner_deinit(&table->rules);
	vector_deinit(&table->rows);
	vector_deinit(&table->groups);
}

bool rule_table_spend(struct rule_table *table, uint64_t cost)
{
	if (cost >= table->budget)
		warn(table->warnings, "the unwind tables expand beyond reason, and were cut short");
	table->budget -= min_u64(cost, table->budget);
	return table->budget > 0;
}

void draft_describe(struct draft_rule *draft, unsigned slot, struct draft_recipe recipe)
{
	if (slot >= MAX_REGISTERS)
		return;
	draft->saved[slot] = recipe;
	draft->described |= UINT64_C(1) << slot;
}

static struct recipe pack_expression(union packed_rule *packed, enum recipe_kind kind,
				     struct bytes code)
{
	if (code.size == 0 || code.size > sizeof packed->bytes - packed->rule.size)
		return (struct recipe){ .kind = RECIPE_UNKNOWN };
	struct recipe recipe = { .kind = (uint8_t)kind,
				 .expression_size = (uint16_t)code.size,
				 .expression_start = packed->rule.size };
	memcpy(packed->bytes + packed->rule.size, code.data, code.size);
	packed->rule.size += recipe.expression_size;
	return recipe;
}

// A frame of gigabytes outgrows a recipe's offset, and is just the kind to overflow the stack.
static struct recipe pack_far_offset(union packed_rule *packed, const struct draft_recipe *draft,
				     const struct arch *arch)
{
	struct buffer code = { 0 };
	if (draft->kind == RECIPE_REGISTER)
		expression_append_register(&code, arch->registers[draft->base].dwarf, draft->offset,
					   false);
	else
		expression_append_sum(&code, draft->offset);
	struct recipe recipe = pack_expression(
		packed, draft->kind == RECIPE_AT_CFA ? RECIPE_AT_EXPRESSION : RECIPE_EXPRESSION,
		code.failed ? (struct bytes){ 0 } : buffer_bytes(&code));
	buffer_deinit(&code);
	return recipe;
}

// Only the fields that a kind uses are set, so that equal rules have equal bytes.
static struct recipe pack_recipe(union packed_rule *packed, const struct draft_recipe *draft,
				 const struct arch *arch)
{
	struct recipe recipe = { .kind = (uint8_t)draft->kind };
	switch (draft->kind) {
	case RECIPE_REGISTER:
		if (draft->base >= arch->register_count)
			return (struct recipe){ .kind = RECIPE_UNKNOWN };
		recipe.base = (uint16_t)draft->base;
		__attribute__((fallthrough));
	case RECIPE_AT_CFA:
	case RECIPE_CFA:
		recipe.offset = (int32_t)draft->offset;
		if (recipe.offset == draft->offset || arch->word_size == 4) // where addresses wrap
			return recipe;
		return pack_far_offset(packed, draft, arch);
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		return pack_expression(packed, draft->kind, draft->expression);
	default:
		return recipe;
	}
}

static void pack(union packed_rule *packed, const struct draft_rule *draft, const struct arch *arch)
{
	unsigned ra = draft->return_register;
	bool outermost = (draft->flags & RULE_OUTERMOST) ||
			 (ra < MAX_REGISTERS && (draft->described >> ra & 1) &&
			  draft->saved[ra].kind == RECIPE_UNDEFINED);
	struct rule *rule = &packed->rule;
	*rule = (struct rule){ .size = sizeof *rule, .source = (uint8_t)draft->source };
	if (outermost) {
		rule->flags = RULE_OUTERMOST;
		return;
	}
	rule->flags = (uint8_t)draft->flags;
	rule->return_register = (uint8_t)ra;
	rule->size += (size_t)__builtin_popcountll(draft->described) * sizeof(struct recipe);
	rule->cfa = pack_recipe(packed, &draft->cfa, arch);
	rule->cfa.target = NO_REGISTER;
	for (uint64_t left = draft->described; left; left &= left - 1) {
		unsigned slot = (unsigned)__builtin_ctzll(left);
		rule->saved[rule->count] = pack_recipe(packed, &draft->saved[slot], arch);
		rule->saved[rule->count++].target = (uint8_t)slot;
	}
	while (rule->size % 4)
		packed->bytes[rule->size++] = 0;
}

bool rule_table_add(struct rule_table *table, uint64_t start, uint64_t end,
		    const struct draft_rule *draft)
{
	struct span row = { .rank = draft->source };
	if (!code_span(&table->code, start, end, &row))
		return rule_table_spend(table, 1);
	union packed_rule packed;
	pack(&packed, draft, table->arch);
	size_t stored = table->rules.pool.size;
	row.value = intern(&table->rules, (struct bytes){ packed.bytes, packed.rule.size });
	vector_push(&table->rows, row);
	return rule_table_spend(table, sizeof row + table->rules.pool.size - stored);
}

static void end_function(struct rule_table *table)
{
	if (table->groups.count > 0)
		vector_last(&table->groups)->end_row = table->rows.count;
}

void rule_table_begin_function(struct rule_table *table, uint64_t code_size, bool is_doubtful)
{
	end_function(table);
	vector_push(&table->groups,
		    (struct row_group){ .first_row = table->rows.count,
					.layer = is_doubtful ? UINT32_MAX : table->layer,
					.code_size = (uint32_t)min_u64(code_size, UINT32_MAX) });
}

static void rank_by_function(struct rule_table *table)
{
	end_function(table);
	vector_sort_by(&table->groups, code_size);
	vector_sort_by(&table->groups, layer);
	uint32_t rank = SOURCE_COUNT + (uint32_t)table->groups.count;
	vector_each(group, &table->groups) {
		rank--;
		for (size_t i = group->first_row; i < group->end_row; i++)
			table->rows.items[i].rank = rank;
	}
	table->rows.failed |= table->groups.failed;
	vector_deinit(&table->groups);
}

void rule_table_settle(struct rule_table *table)
{
	if (table->rules.failed)
		return;
	rank_by_function(table);
	spans_flatten(&table->rows);
	size_t kept = 0;
	vector_each(row, &table->rows) {
		struct span *last = kept ? &table->rows.items[kept - 1] : NULL;
		row->rank = rule_of_row(table, row)->source;
		if (last && last->end == row->start && last->value == row->value)
			last->end = row->end;
		else
			table->rows.items[kept++] = *row;
	}
	table->rows.count = kept;
}

const struct rule *rule_at(const struct rule_table *table, size_t count, uint64_t offset)
{
	span_list sorted = { .items = table->rows.items, .count = count };
	const struct span *row = offset <= UINT32_MAX ? span_at(&sorted, (uint32_t)offset) : NULL;
	return row ? rule_of_row(table, row) : NULL;
}
