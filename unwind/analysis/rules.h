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
	uint8_t action, cause;
	uint8_t systems; // a bit for each enum system
	bool is_for_module, is_built_in;
};

// The last rule that matches a plain name or the base name of its module, or NULL. Either may be
// empty.
const struct grouping_rule *rules_match(const struct grouping_rules *rules, enum system system,
					struct bytes function, struct bytes module);

const char *action_name(enum action action);
