// Compiling libunwind's regions: what each instruction of a procedure does to its frame.
//
// Only IA-64 ever had an interpreter for these, so docs/jit.md says what they are taken to mean.
#include "arch/tracer.h"
#include "unwind/index/index.h"
#include "unwind/jit/workshop.h"

#define MAX_LABELS 16
#define MAX_ALIASED_SIZE (64 * KIB)
#define OPERATION_COST 64
#define AT_START (-1) // of a region, as a `when`

struct frame_state {
	struct draft_rule rule;
	int64_t depth; // from sp up to the CFA, which may itself be counted from a frame pointer
};

struct step {
	struct dyn_operation operation;
	uint32_t position;
};

struct interpreter {
	struct workshop *w;
	const struct arch *arch;
	uint64_t instruction_size;
	uint64_t done; // the address that there are rows up to
	struct frame_state state;
	struct label {
		int64_t name;
		struct frame_state state;
	} labels[MAX_LABELS];
	size_t label_count;
	VECTOR(struct step) steps; // of the region in hand
};

static struct frame_state state_at_entry(const struct arch *arch)
{
	struct frame_state state = {
		.rule = { SOURCE_EH_FRAME, .return_register = return_slot(arch),
			  .cfa = { RECIPE_REGISTER, arch->sp, .offset = cfa_at_entry(arch) } },
		.depth = cfa_at_entry(arch),
	};
	if (arch->link == NO_REGISTER)
		draft_describe(&state.rule, arch->pc,
			       (struct draft_recipe){ RECIPE_AT_CFA, .offset = -state.depth });
	return state;
}

static unsigned slot_of(const struct arch *arch, uint64_t number)
{
	bool differs = arch->libunwind_numbers && number < 8;
	return arch_slot_by_dwarf(arch, differs ? arch->libunwind_numbers[number] : number);
}

static void advance(struct interpreter *in, uint64_t address)
{
	if (address > in->done)
		rule_table_add(&in->w->table, in->done, address, &in->state.rule);
	in->done = max_u64(in->done, address);
}

static struct label *label_named(struct interpreter *in, int64_t name, bool may_be_new)
{
	for (size_t i = 0; i < in->label_count; i++)
		if (in->labels[i].name == name)
			return &in->labels[i];
	if (!may_be_new || in->label_count == MAX_LABELS)
		return NULL;
	in->labels[in->label_count].name = name;
	return &in->labels[in->label_count++];
}

static struct draft_recipe draft_of_recipe(const struct rule *rule, const struct recipe *recipe)
{
	if (recipe->kind == RECIPE_EXPRESSION || recipe->kind == RECIPE_AT_EXPRESSION)
		return (struct draft_recipe){ recipe->kind,
					      .expression = recipe_expression(rule, recipe) };
	return (struct draft_recipe){ recipe->kind, recipe->base, .offset = recipe->offset };
}

// From here to `end` is a copy of the code at `original`, and has its rules.
static void borrow_rules(struct interpreter *in, uint64_t original, uint64_t end)
{
	struct jit *jit = in->w->jit;
	const struct module *module =
		jit->binary_at(jit->context, original) ?: jit_module_at(jit, original);
	uint64_t start = in->done;
	if (module && module->index && end > start && end - start <= MAX_ALIASED_SIZE &&
	    workshop_spend(in->w, (end - start) * OPERATION_COST)) {
		for (uint64_t at = start; at < end; at++) {
			const struct rule *rule =
				index_rule(module->index, original + (at - start) - module->base);
			if (!rule)
				continue;
			struct draft_rule copy = { SOURCE_EH_FRAME, rule->flags,
						   rule->return_register,
						   .cfa = draft_of_recipe(rule, &rule->cfa) };
			for (size_t i = 0; i < rule->count; i++)
				draft_describe(&copy, rule->saved[i].target,
					       draft_of_recipe(rule, &rule->saved[i]));
			rule_table_add(&in->w->table, at, at + 1, &copy);
		}
	}
	in->done = max_u64(in->done, end);
}

static void save_register(struct interpreter *in, unsigned slot, unsigned into)
{
	struct frame_state *state = &in->state;
	if (slot == in->arch->sp)
		state->rule.cfa =
			(struct draft_recipe){ RECIPE_REGISTER, into, .offset = state->depth };
	else
		draft_describe(&state->rule, slot,
			       (struct draft_recipe){ RECIPE_REGISTER, .base = into });
}

static bool perform(struct interpreter *in, const struct dyn_operation *op)
{
	struct frame_state *state = &in->state;
	struct draft_recipe *cfa = &state->rule.cfa;
	unsigned slot = slot_of(in->arch, op->target);
	bool is_offset = op->value == (int32_t)op->value; // so that no sum of them overflows
	int64_t offset = is_offset ? op->value : 0;
	struct label *label;
	switch (op->tag) {
	case DYN_SAVE_REG:
		save_register(in, slot, slot_of(in->arch, (uint64_t)op->value));
		return true;
	case DYN_SPILL_FP_REL:
		offset -= cfa->base == in->arch->sp ? in->arch->cfa_above_sp : cfa->offset;
		draft_describe(&state->rule, slot,
			       (struct draft_recipe){ RECIPE_AT_CFA, .offset = offset });
		return is_offset;
	case DYN_SPILL_SP_REL:
		draft_describe(
			&state->rule, slot,
			(struct draft_recipe){ RECIPE_AT_CFA, .offset = offset - state->depth });
		return is_offset;
	case DYN_ADD:
		state->depth -= slot == in->arch->sp ? offset : 0;
		cfa->offset -= slot == cfa->base ? offset : 0;
		return is_offset;
	case DYN_POP_FRAMES:
		*state = state_at_entry(in->arch);
		return true;
	case DYN_LABEL_STATE:
		if ((label = label_named(in, op->value, true)))
			label->state = *state;
		return label;
	case DYN_COPY_STATE:
		if ((label = label_named(in, op->value, false)))
			*state = label->state;
		return label;
	default:
		return true;
	}
}

// Of what one instruction does, moving sp comes first: that is how a push is described.
static int in_order_of_effect(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return COMPARE(a->operation.when, b->operation.when)		       ?:
	       COMPARE(b->operation.tag == DYN_ADD, a->operation.tag == DYN_ADD) ?:
									   COMPARE(a->position, b->position);
}

static bool read_steps(struct interpreter *in, struct dyn_region *region)
{
	in->steps.count = 0;
	int32_t latest = AT_START;
	for (struct dyn_operation op; dyn_operation_next(in->w->probe, region, &op);) {
		// A label has no time of its own, and names what the operations before it have
		// made.
		op.when = op.tag == DYN_LABEL_STATE  ? latest
			  : op.tag == DYN_COPY_STATE ? AT_START
						     : op.when;
		latest = op.when > latest ? op.when : latest;
		vector_push(&in->steps, (struct step){ op, (uint32_t)in->steps.count });
	}
	vector_sort(&in->steps, in_order_of_effect);
	return !region->operations.failed &&
	       workshop_spend(in->w, (1 + in->steps.count) * OPERATION_COST);
}

static bool run_region(struct interpreter *in, struct dyn_region *region)
{
	uint64_t limit = in->w->table.code.end;
	uint64_t size = (uint64_t)llabs(region->length) * in->instruction_size;
	if (!read_steps(in, region))
		return false;
	if (region->length < 0)
		advance(in, limit - min_u64(size, limit));
	uint64_t start = in->done, end = min_u64(add_saturating(start, size), limit);
	vector_each(step, &in->steps) {
		const struct dyn_operation *op = &step->operation;
		uint64_t executed = op->when < 0 ? 0 : (uint64_t)op->when + (op->tag != DYN_ALIAS);
		advance(in, min_u64(add_saturating(start, executed * in->instruction_size), end));
		if (op->tag == DYN_ALIAS)
			borrow_rules(in, (uint64_t)op->value & arch_address_mask(in->arch), end);
		else if (!perform(in, op))
			return false;
	}
	advance(in, end);
	return true;
}

void compile_regions(struct workshop *w, const struct dyn_entry *entry)
{
	struct interpreter *in = arena_array(&w->scratch, 1, sizeof *in);
	if (!in || !entry->regions)
		return;
	const struct arch *arch = in->arch = w->table.arch;
	bool is_wide_mode = arch->mode_bit && !(entry->code.start & arch->mode_bit);
	in->w = w;
	in->instruction_size = is_wide_mode ? 4 : arch->code_alignment;
	in->done = w->table.code.start;
	in->state = state_at_entry(arch);
	uint64_t allowance = MAX_DYN_OPERATIONS;
	struct dyn_region region = { .next = entry->regions };
	bool ok = true;
	while (ok && region.next)
		ok = dyn_region_read(w->probe, region.next, &allowance, &region) &&
		     run_region(in, &region);
	if (ok) {
		advance(in, w->table.code.end);
	} else {
		warn(&w->warnings,
		     "a procedure's regions are damaged or missing, and were not used");
		w->table.rows.count = 0;
	}
	w->scratch.failed |= in->steps.failed;
	vector_deinit(&in->steps);
}
