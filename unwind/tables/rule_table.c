#include "unwind/tables/rule_table.h"

union packed_rule {
	struct rule rule;
	uint8_t bytes[MAX_RULE_SIZE];
};

void rule_table_deinit(struct rule_table *table)
{
	interner_deinit(&table->rules);
	vector_deinit(&table->rows);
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

// Only the fields that a kind uses are set, so that equal rules have equal bytes.
static struct recipe pack_recipe(union packed_rule *packed, const struct draft_recipe *draft,
				 unsigned target)
{
	struct recipe unknown = { .kind = RECIPE_UNKNOWN, .target = (uint8_t)target };
	struct recipe recipe = { .kind = (uint8_t)draft->kind, .target = (uint8_t)target };
	switch (draft->kind) {
	case RECIPE_REGISTER:
		if (draft->base == NO_REGISTER)
			return unknown;
		recipe.base = (uint16_t)draft->base;
		__attribute__((fallthrough));
	case RECIPE_AT_CFA:
	case RECIPE_CFA:
		recipe.offset = (int32_t)draft->offset;
		return recipe.offset == draft->offset ? recipe : unknown;
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		if (draft->expression.size == 0 ||
		    draft->expression.size > sizeof packed->bytes - packed->rule.size)
			return unknown;
		recipe.expression_start = packed->rule.size;
		recipe.expression_size = (uint16_t)draft->expression.size;
		memcpy(packed->bytes + packed->rule.size, draft->expression.data,
		       draft->expression.size);
		packed->rule.size += recipe.expression_size;
		return recipe;
	default:
		return recipe;
	}
}

static void pack(union packed_rule *packed, const struct draft_rule *draft)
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
	rule->cfa = pack_recipe(packed, &draft->cfa, NO_REGISTER);
	for (uint64_t left = draft->described; left; left &= left - 1) {
		unsigned slot = (unsigned)__builtin_ctzll(left);
		rule->saved[rule->count++] = pack_recipe(packed, &draft->saved[slot], slot);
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
	pack(&packed, draft);
	size_t stored = table->rules.pool.size;
	row.value = intern(&table->rules, (struct bytes){ packed.bytes, packed.rule.size });
	vector_push(&table->rows, row);
	return rule_table_spend(table, sizeof row + table->rules.pool.size - stored);
}
