#include "unwind/index/index.h"

// There are far fewer rules than rows, and one from a table nearly always comes first.
static bool has_table_rule(const struct index *index)
{
	for (struct bytes rest = index->parts[PART_RULES]; rest.size >= sizeof(struct rule);) {
		const struct rule *rule = (const void *)rest.data;
		if (rule->source < SOURCE_COUNT)
			return true;
		rest = bytes_from(rest, round_up(rule->size + !rule->size, 4));
	}
	return false;
}

struct index_contents unspool_index_contents(const struct index *index)
{
	return (struct index_contents){
		.has_unwind_tables = has_table_rule(index),
		.has_lines = index->blocks.count > 0,
		.has_inlines = index->parts[PART_CALLS].size > 0,
	};
}
