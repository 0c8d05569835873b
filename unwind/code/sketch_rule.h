// Between what tracing knows of a frame, and rules. Private to this folder; no state.
#pragma once

#include "arch/tracer.h"
#include "unwind/tables/rule_table.h"

static inline bool rule_is_ordinary(const struct rule *rule)
{
	return !(rule->flags & (RULE_OUTERMOST | RULE_SIGNAL_FRAME));
}

// These fail if the sketch has lost track of the stack or of the return address.
bool sketch_gives_rule(const struct arch *arch, const struct sketch *sketch);
bool rule_from_sketch(const struct arch *arch, const struct sketch *sketch,
		      struct draft_rule *rule);

// Whether following the rule would certainly go wrong.
bool sketch_refutes_rule(const struct arch *arch, const struct sketch *sketch,
			 const struct rule *rule);
