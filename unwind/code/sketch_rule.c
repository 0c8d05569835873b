#include "unwind/code/sketch_rule.h"

static bool is_saved_at(const struct sketch *s, unsigned slot, struct term base, int64_t offset)
{
	return bit(s->saved, slot) && term_is(base, TERM_STACK, s->saved_at[slot] - offset);
}

static bool has_record(const struct arch *arch, const struct sketch *s)
{
	for (size_t i = 0; i < arch->frame_record_count; i++) {
		const struct frame_record *record = &arch->frame_records[i];
		if (is_saved_at(s, record->fp, s->value[record->fp], record->saved_fp) &&
		    is_saved_at(s, return_slot(arch), s->value[record->fp], record->return_address))
			return true;
	}
	return false;
}

// Where calls push, a callee may pop its arguments unseen, and fp is then the steadier.
static unsigned stack_register(const struct arch *arch, const struct sketch *s)
{
	if (s->value[arch->sp].kind == TERM_STACK &&
	    (arch->link != NO_REGISTER || !has_record(arch, s)))
		return arch->sp;
	if (s->value[arch->fp].kind == TERM_STACK)
		return arch->fp;
	each_slot(slot, arch->preserved)
		if (s->value[slot].kind == TERM_STACK)
			return (unsigned)slot;
	return NO_REGISTER;
}

static bool is_below_sp(const struct arch *arch, const struct sketch *s, int32_t position)
{
	return s->value[arch->sp].kind == TERM_STACK && position < s->value[arch->sp].number;
}

// The stack is believed before a register, since a tracer may miss a write. Below sp it is not: a
// signal may have written there, and a snapshot may start above it.
static void describe(const struct arch *arch, const struct sketch *s, unsigned slot,
		     struct draft_rule *rule)
{
	bool is_safe = bit(s->saved, slot) && !is_below_sp(arch, s, s->saved_at[slot]);
	unsigned holder = is_safe ? NO_REGISTER : sketch_holder(s, arch, slot);
	struct draft_recipe recipe = { .kind = RECIPE_UNDEFINED };
	if (holder != NO_REGISTER)
		recipe = (struct draft_recipe){ .kind = RECIPE_REGISTER, .base = holder };
	else if (bit(s->saved, slot))
		recipe = (struct draft_recipe){ .kind = RECIPE_AT_CFA,
						.offset = (int64_t)s->saved_at[slot] -
							  cfa_at_entry(arch) };
	if (recipe.kind != RECIPE_REGISTER || holder != slot)
		draft_describe(rule, slot, recipe);
}

// A rule goes by the name of the convention that it turns out to confirm.
static enum rule_source source_of(const struct arch *arch, const struct sketch *s,
				  const struct draft_rule *rule)
{
	if (arch->link != NO_REGISTER ? !bit(rule->described, arch->link)
				      : !sketch_has_frame(s, arch))
		return SOURCE_LINK_REGISTER;
	bool has_chain = arch->back_chain_link && is_saved_at(s, arch->sp, s->value[arch->sp], 0);
	return has_chain || has_record(arch, s) ? SOURCE_FRAME_POINTER : SOURCE_PROLOGUE;
}

bool sketch_gives_rule(const struct arch *arch, const struct sketch *s)
{
	return stack_register(arch, s) != NO_REGISTER &&
	       (bit(s->saved, return_slot(arch)) ||
		sketch_holder(s, arch, return_slot(arch)) != NO_REGISTER);
}

bool rule_from_sketch(const struct arch *arch, const struct sketch *s, struct draft_rule *rule)
{
	if (!sketch_gives_rule(arch, s))
		return false;
	unsigned base = stack_register(arch, s);
	rule->flags = 0;
	rule->return_register = return_slot(arch);
	rule->cfa = (struct draft_recipe){ RECIPE_REGISTER, base,
					   .offset = cfa_at_entry(arch) - s->value[base].number };
	rule->described = 0;
	each_slot(slot, arch->preserved | SLOT(return_slot(arch)))
		describe(arch, s, (unsigned)slot, rule);
	rule->source = source_of(arch, s, rule);
	return true;
}

bool sketch_refutes_rule(const struct arch *arch, const struct sketch *s, const struct rule *rule)
{
	if (!rule_is_ordinary(rule) || rule->cfa.kind != RECIPE_REGISTER)
		return false;
	struct term base = s->value[rule->cfa.base];
	if (!term_is(base, TERM_STACK, cfa_at_entry(arch) - rule->cfa.offset))
		return true;
	bool finds_return = term_is(s->value[return_slot(arch)], TERM_ENTRY, return_slot(arch));
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
		unsigned slot =
			saved->target == rule->return_register ? return_slot(arch) : saved->target;
		if (saved->kind != RECIPE_AT_CFA ||
		    (slot != return_slot(arch) && !bit(arch->preserved, slot)))
			continue;
		if (!bit(s->saved, slot) ||
		    s->saved_at[slot] != (int64_t)saved->offset + cfa_at_entry(arch))
			return true;
		finds_return |= slot == return_slot(arch);
	}
	return !finds_return;
}
