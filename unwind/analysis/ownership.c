#include "unwind/analysis/ownership.h"

#include "base/text.h"

// For functions, and again for modules: past it, new names match no rule. It counts steps and not
// time, so that a snapshot always gives the same report.
#define MAX_STEPS (64 * MIB)
#define STEPS_PER_NAME_BYTE 8 // to make it plain

// A rank is a rule's place and its verdict in one number, so the higher of two decides.
#define RANK_IN_APP 1
#define RANK_OF_NO_RULE RANK_IN_APP

static int64_t rank_of(const struct grouping_rule *rule)
{
	return rule ? 2 * (int64_t)rule->number + (rule->action <= ACTION_PREFIX ? RANK_IN_APP : 0)
		    : RANK_OF_NO_RULE;
}

static const struct grouping_rule *function_rule(struct ownership *o, struct bytes function)
{
	if (!function_name_is_real(function))
		return NULL;
	o->plain.size = o->repaired.size = 0;
	unspool_plain_name(&o->plain, function);
	text_append_repaired(&o->repaired, buffer_bytes(&o->plain));
	o->functions.steps += STEPS_PER_NAME_BYTE * function.size;
	return rules_match_function(o->rules, o->snapshot->system,
				    utf8_prefix(buffer_bytes(&o->repaired), UNSPOOL_MAX_TRAIT_SIZE),
				    &o->functions.steps);
}

static int64_t function_rank(struct ownership *o, const struct place *place)
{
	if (!place->function_key)
		return RANK_OF_NO_RULE;
	int64_t rank = counter_get(&o->functions.ranks, place->function_key);
	if (!rank && o->functions.steps < MAX_STEPS) {
		rank = rank_of(function_rule(o, place->function));
		counter_add(&o->functions.ranks, place->function_key, rank);
	}
	return rank ?: RANK_OF_NO_RULE;
}

static int64_t module_rank(struct ownership *o, const struct module *module)
{
	int64_t rank = counter_get(&o->modules.ranks, (uintptr_t)module);
	if (!rank && o->modules.steps < MAX_STEPS) {
		rank = rank_of(rules_match_module(o->rules, o->snapshot->system, module,
						  &o->modules.steps));
		counter_add(&o->modules.ranks, (uintptr_t)module, rank);
	}
	return rank ?: RANK_OF_NO_RULE;
}

void ownership_init(struct ownership *o, const struct snapshot *snapshot,
		    const struct grouping_rules *rules, const struct calls *calls)
{
	*o = (struct ownership){ .snapshot = snapshot, .rules = rules };
	for (const struct call *call = calls->items; call && call < calls->items + calls->count;
	     call++) {
		uint64_t key = call->function_key;
		if (!counter_get(&o->functions.ranks, key))
			counter_add(&o->functions.ranks, key, rank_of(call->callee->function_rule));
	}
}

bool ownership_is_in_app(struct ownership *o, const struct module *module,
			 const struct place *place)
{
	return module &&
	       (max_u64((uint64_t)module_rank(o, module), (uint64_t)function_rank(o, place)) &
		RANK_IN_APP);
}

void ownership_deinit(struct ownership *o)
{
	o->snapshot->arena->failed |= o->functions.ranks.failed || o->modules.ranks.failed ||
				      o->plain.failed || o->repaired.failed;
	counter_deinit(&o->functions.ranks);
	counter_deinit(&o->modules.ranks);
	buffer_deinit(&o->plain);
	buffer_deinit(&o->repaired);
}
