// Grouping rules: what each function and module counts for in a signature. docs/grouping.md has
// their format. Parsed rules are immutable, and may be shared by any number of threads.
#pragma once

#include "unwind/analysis/cause.h"
#include "unwind/snapshot/snapshot.h"

enum action {
	ACTION_KEEP,	  // it names the bug
	ACTION_PREFIX,	  // it is part of the name, and so is its caller
	ACTION_HELPER,	  // its caller is to blame
	ACTION_MACHINERY, // it delivers a crash, and so does all that it calls
};

struct grouping_rule {
	uint64_t head, head_mask; // the pattern's first bytes, which dismiss most names at once
	struct bytes pattern;
	uint32_t line;
	uint16_t number;  // from 1; of two that match, the higher decides
	uint16_t earlier; // the number of the one before it in its chain, or 0
	uint8_t action, cause;
	uint8_t systems; // a bit for each enum system
	bool is_for_module, is_built_in;
};

// The last rule that matches a plain name, which may be empty, or a module, which may be NULL; or
// else NULL. They add to `steps` about one for each rule and each byte that they compare.
const struct grouping_rule *rules_match_function(const struct grouping_rules *rules,
						 enum system system, struct bytes function,
						 uint64_t *steps);
const struct grouping_rule *rules_match_module(const struct grouping_rules *rules,
					       enum system system, const struct module *module,
					       uint64_t *steps);

// Either may be NULL.
static inline const struct grouping_rule *rule_that_decides(const struct grouping_rule *a,
							    const struct grouping_rule *b)
{
	return !a || (b && b->number > a->number) ? b : a;
}

const char *action_name(enum action action);
