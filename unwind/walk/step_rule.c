// Applying a compiled rule.
#include "unwind/tables/expression.h"
#include "unwind/walk/step.h"

#define STEPS_PER_EXPRESSION 16 // one that loops, or is long, counts as several

struct application {
	struct walker *walker;
	const struct rule *rule;
	const struct module *module;
	const struct registers *registers;
	uint32_t pushed_arguments;
	const uint64_t *cfa; // NULL until it is known
};

static bool read_for_expression(void *walker, uint64_t address, size_t width, uint64_t *value)
{
	struct walker *w = walker;
	return memory_read(&w->snapshot->memory, &w->recent, address, width, value);
}

static enum stop_reason evaluate(const struct application *a, const struct recipe *recipe,
				 uint64_t *value)
{
	struct walker *w = a->walker;
	if (w->expressions_left == 0)
		return STOP_FRAME_LIMIT;
	const struct index *index = a->module->index;
	struct expression_frame frame = {
		.arch = index->header->lacks_layout ? w->arch : index->arch,
		.big_endian = index->header->big_endian,
		.registers = a->registers,
		.pushed_arguments = a->pushed_arguments,
		.load_bias = a->module->base - index->header->base,
		.read = read_for_expression,
		.context = w,
	};
	enum evaluation result =
		expression_evaluate(recipe_expression(a->rule, recipe), &frame, a->cfa, value);
	w->expressions_left -= min_u64(1 + frame.steps / STEPS_PER_EXPRESSION, w->expressions_left);
	switch (result) {
	case EVALUATED:
		return KEEP_WALKING;
	case EVALUATION_LACKS_MEMORY:
		return STOP_MEMORY_MISSING;
	default:
		return STOP_BAD_UNWIND_INFO;
	}
}

static inline enum stop_reason follow(const struct application *a, const struct recipe *recipe,
				      uint64_t *value)
{
	enum stop_reason result = KEEP_WALKING;
	uint64_t offset = (uint64_t)(int64_t)recipe->offset;
	unsigned kind = recipe->kind;
	if ((kind == RECIPE_AT_CFA || kind == RECIPE_CFA) && a->cfa)
		*value = *a->cfa + offset;
	else if (kind == RECIPE_REGISTER && register_is_known(a->registers, recipe->base))
		*value = a->registers->value[recipe->base] + offset;
	else if (kind == RECIPE_AT_EXPRESSION || kind == RECIPE_EXPRESSION)
		result = evaluate(a, recipe, value);
	else
		return STOP_BAD_UNWIND_INFO;
	if (result != KEEP_WALKING)
		return result;

	*value &= UINT64_MAX >> (64 - 8 * a->walker->arch->register_size);
	bool loads = kind == RECIPE_AT_CFA || kind == RECIPE_AT_EXPRESSION;
	return !loads || read_word(a->walker, *value, value) ? KEEP_WALKING : STOP_MEMORY_MISSING;
}

// After a step by frame pointer, sp may fall short. But fp still points at this frame's record, and
// the rule says how far below the CFA that lies.
static bool cfa_from_frame_record(const struct application *a, uint64_t *cfa)
{
	const struct arch *arch = a->walker->arch;
	const struct frame_record *record = arch->frame_records;
	const struct recipe *fp =
		arch->frame_record_count == 1 ? rule_recipe(a->rule, record->fp) : NULL;
	if (!fp || fp->kind != RECIPE_AT_CFA || !register_is_known(a->registers, record->fp))
		return false;
	*cfa = a->registers->value[record->fp] + (uint64_t)((int64_t)record->saved_fp - fp->offset);
	return *cfa - (uint64_t)a->rule->cfa.offset >= a->registers->value[arch->sp];
}

static enum stop_reason find_cfa(const struct application *a, const struct state *from,
				 uint64_t *cfa)
{
	const struct recipe *recipe = &a->rule->cfa;
	if (from->sp_is_a_guess && recipe->kind == RECIPE_REGISTER &&
	    recipe->base == a->walker->arch->sp)
		return cfa_from_frame_record(a, cfa) ? KEEP_WALKING : STOP_BAD_UNWIND_INFO;
	return follow(a, recipe, cfa);
}

enum stop_reason step_by_rule(struct walker *w, const struct rule *rule,
			      const struct module *module, const struct state *from,
			      struct state *to)
{
	const struct arch *arch = w->arch;
	if (rule->flags & RULE_OUTERMOST)
		return STOP_END_OF_STACK;
	struct application a = { w, rule, module, &from->registers, from->pushed_arguments, NULL };
	uint64_t cfa;
	enum stop_reason result = find_cfa(&a, from, &cfa);
	if (result != KEEP_WALKING)
		return result;
	a.cfa = &cfa;

	struct registers *caller = &to->registers;
	caller->known = from->registers.known;
	memcpy(caller->value, from->registers.value, arch->register_count * sizeof *caller->value);
	register_forget(caller, arch->pc);
	if (rule->flags & RULE_PARTIAL)
		caller->known &= SLOT(arch->fp) | SLOT(rule->return_register & 63);
	register_set(caller, arch->sp, cfa - arch->cfa_above_sp);
	// A register that cannot be recovered matters only if some later rule turns out to need it.
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
		uint64_t value;
		if (saved->target >= arch->register_count)
			return STOP_BAD_UNWIND_INFO;
		enum stop_reason outcome = follow(&a, saved, &value);
		if (outcome == KEEP_WALKING)
			register_set(caller, saved->target, value);
		else if (saved->target == rule->return_register || saved->target == arch->sp)
			return outcome;
		else
			register_forget(caller, saved->target);
	}
	if (!register_is_known(caller, rule->return_register))
		return STOP_BAD_UNWIND_INFO;

	// The call overwrote the link register, so what the caller had there is gone.
	uint64_t return_address = caller->value[rule->return_register];
	register_forget(caller, rule->return_register);
	register_set(caller, arch->pc, return_address);
	to->interrupted = rule->flags & (RULE_SIGNAL_FRAME | RULE_INJECTED);
	to->method = rule->flags & RULE_SIGNAL_FRAME ? BY_SIGNAL_FRAME : rule->source;
	to->is_a_guess = to->sp_is_a_guess = false;
	to->fp_is_a_guess = from->fp_is_a_guess && !rule_recipe(rule, arch->fp);
	return KEEP_WALKING;
}
