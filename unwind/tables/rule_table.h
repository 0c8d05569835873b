// Where table readers put their rows: each distinct rule once, and the spans that it covers. A
// table belongs to the thread that fills it.
#pragma once

#include "base/interner.h"
#include "base/warnings.h"
#include "unwind/objects/code_range.h"
#include "unwind/tables/rule.h"

// A rule while it is being worked out. Expressions are borrowed.
struct draft_recipe {
	enum recipe_kind kind;
	unsigned base;
	int64_t offset;
	struct bytes expression;
};

static inline bool recipes_agree(const struct draft_recipe *a, const struct draft_recipe *b)
{
	return a->kind == b->kind && a->base == b->base && a->offset == b->offset &&
	       bytes_equal(a->expression, b->expression);
}

struct draft_rule {
	enum rule_source source;
	unsigned flags, return_register;
	struct draft_recipe cfa;
	uint64_t described; // a bit for each entry of `saved` that is in use
	struct draft_recipe saved[MAX_REGISTERS];
};

// The rows of one function, which win or lose an overlap together.
struct row_group {
	size_t first_row, end_row;
	uint32_t layer, code_size;
};

struct rule_table {
	const struct arch *arch;
	struct code_range code;
	struct warnings *warnings;
	uint64_t budget; // of steps and bytes, so that a small table cannot cause large work
	struct interner rules;
	span_list rows; // each value is a number in `rules`
	VECTOR(struct row_group) groups;
	uint32_t layer; // of the rows being added; raised for each table that is trusted less
};

// One table, as it lies in a module.
struct table_bytes {
	struct bytes contents;
	uint64_t address;
	bool big_endian;
	bool end_is_unknown;	     // found without section headers, so other data may follow it
	const struct object *object; // for what the table points to; may be NULL
};

void rule_table_deinit(struct rule_table *table);

// Takes from the budget, and returns false with a warning once it is used up.
bool rule_table_spend(struct rule_table *table, uint64_t cost);

// Ignores a register that the CPU's descriptor lacks.
void draft_describe(struct draft_rule *draft, unsigned slot, struct draft_recipe recipe);

// Gives the rule to the addresses from `start` up to `end`. Returns false when the budget is gone.
bool rule_table_add(struct rule_table *table, uint64_t start, uint64_t end,
		    const struct draft_rule *draft);

// The rows added from here on describe one function. Where functions overlap, the lower layer wins,
// then the smaller function, then the one added first. A doubtful one loses to all others.
void rule_table_begin_function(struct rule_table *table, uint64_t code_size, bool is_doubtful);

// Leaves the rows sorted and disjoint, each ranked by its source, with equal neighbours joined.
void rule_table_settle(struct rule_table *table);

// Valid until a rule is added.
static inline const struct rule *rule_of_row(const struct rule_table *table, const struct span *row)
{
	return (const void *)interned(&table->rules, row->value).data;
}

// Among the first `count` rows, which must be sorted; or NULL.
const struct rule *rule_at(const struct rule_table *table, size_t count, uint64_t offset);
