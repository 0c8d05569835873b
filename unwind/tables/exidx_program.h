// The opcodes of one EXIDX entry, run into a rule. Private to the EXIDX reader.
#pragma once

#include "unwind/tables/rule_table.h"

enum exidx_outcome {
	EXIDX_UNWINDS,
	EXIDX_REFUSED,
	EXIDX_DAMAGED,
};

// The rule borrows from `expressions`, whose contents are replaced.
enum exidx_outcome exidx_run(struct bytes opcodes, const struct arch *arch,
			     struct buffer *expressions, struct draft_rule *rule);
