#include "unwind/emit/sframe_row.h"

#include "base/cursor.h"
#include "unwind/tables/cfi_format.h"
#include "unwind/tables/sframe_format.h"

static const struct sframe_value unchanged = { .kind = VALUE_UNCHANGED };
static const struct sframe_value beyond_sframe = { .kind = VALUE_BEYOND_SFRAME };

// s390x, the one CPU whose CFA is not the caller's sp, has an encoding of its own.
static bool has_s390x_encoding(const struct sframe_dialect *d)
{
	return d->arch->cfa_above_sp != 0;
}

static bool values_agree(struct sframe_value a, struct sframe_value b)
{
	return a.kind == b.kind && a.loads == b.loads && a.base == b.base && a.offset == b.offset;
}

static struct sframe_value from_register(const struct arch *arch, unsigned slot, int64_t offset)
{
	if (slot >= arch->register_count || arch->registers[slot].dwarf == NO_DWARF_NUMBER ||
	    offset != (int32_t)offset)
		return beyond_sframe;
	return (struct sframe_value){ VALUE_FROM_REGISTER, false, (uint8_t)slot, (int32_t)offset };
}

static struct sframe_value read_register_plus_offset(const struct arch *arch, struct cursor *code)
{
	unsigned op = cursor_u8(code);
	if (op != DW_OP_bregx && op - DW_OP_breg0 >= 32)
		return beyond_sframe;
	uint64_t number = op == DW_OP_bregx ? cursor_uleb(code) : op - DW_OP_breg0;
	return from_register(arch, arch_slot_by_dwarf(arch, number), cursor_sleb(code));
}

static struct sframe_value value_of_expression(const struct arch *arch, struct bytes expression,
					       bool loads)
{
	struct cursor code = cursor_over(expression, false);
	struct sframe_value value = read_register_plus_offset(arch, &code);
	value.loads = loads;
	if (!loads && cursor_more(&code)) {
		value.loads = true;
		if (cursor_u8(&code) != DW_OP_deref)
			return beyond_sframe;
	}
	return code.failed || cursor_more(&code) ? beyond_sframe : value;
}

static struct sframe_value value_of(const struct arch *arch, const struct rule *rule,
				    const struct recipe *recipe)
{
	switch (recipe->kind) {
	case RECIPE_AT_CFA:
	case RECIPE_CFA:
		return (struct sframe_value){ VALUE_FROM_CFA, recipe->kind == RECIPE_AT_CFA,
					      .offset = recipe->offset };
	case RECIPE_REGISTER:
		return from_register(arch, recipe->base, recipe->offset);
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		return value_of_expression(arch, recipe_expression(rule, recipe),
					   recipe->kind == RECIPE_AT_EXPRESSION);
	default:
		return beyond_sframe;
	}
}

// What the caller has in the slot `home`, which the rule may know as `slot`.
static struct sframe_value saved_value(const struct arch *arch, const struct rule *rule,
				       unsigned slot, unsigned home)
{
	const struct recipe *recipe = rule_recipe(rule, slot);
	struct sframe_value value =
		recipe ? value_of(arch, rule, recipe) : from_register(arch, slot, 0);
	bool is_at_home = home != NO_REGISTER && values_agree(value, from_register(arch, home, 0));
	return is_at_home ? unchanged : value;
}

static unsigned read_literal(struct cursor *code, enum opcode followed_by)
{
	unsigned literal = cursor_u8(code) - (unsigned)DW_OP_lit0;
	if (literal >= 32 || cursor_u8(code) != followed_by)
		cursor_fail(code);
	return literal;
}

// Linkers give a whole lazy PLT one rule: cfa = sp + offset + (((pc & mask) >= from) << shift).
static void recognize_plt(const struct arch *arch, struct bytes expression, struct sframe_row *row)
{
	struct cursor code = cursor_over(expression, false);
	struct sframe_value cfa = read_register_plus_offset(arch, &code);
	struct sframe_value pc = read_register_plus_offset(arch, &code);
	unsigned mask = read_literal(&code, DW_OP_and), from = read_literal(&code, DW_OP_ge);
	unsigned shift = read_literal(&code, DW_OP_shl);
	if (cursor_u8(&code) != DW_OP_plus || code.failed || cursor_more(&code) ||
	    !values_agree(pc, from_register(arch, arch->pc, 0)) || (mask & (mask + 1)) ||
	    from == 0 || from > mask || shift < 3 || shift > 8 || cfa.offset > INT16_MAX)
		return;
	row->cfa = cfa;
	row->stub.size = (uint8_t)(mask + 1);
	row->stub.from = (uint8_t)from;
	row->stub.rise = 1 << shift;
}

static bool is_plain_cfa(const struct arch *arch, struct sframe_value cfa)
{
	return !cfa.loads && (cfa.base == arch->sp || cfa.base == arch->fp);
}

// SFrame takes the caller's sp from the CFA, which longjmp and its kind do not.
static bool sp_follows_cfa(const struct sframe_dialect *d, const struct rule *rule,
			   struct sframe_value cfa)
{
	const struct arch *arch = d->arch;
	struct sframe_value sp = saved_value(arch, rule, arch->sp, arch->sp);
	struct sframe_value usual = { VALUE_FROM_CFA, .offset = -arch->cfa_above_sp };
	if (sp.kind == VALUE_UNCHANGED || values_agree(sp, usual))
		return true;
	// An s390x prologue saves sp with the other registers, before it moves it.
	if (has_s390x_encoding(d))
		return sp.kind != VALUE_BEYOND_SFRAME && is_plain_cfa(arch, cfa) &&
		       !(rule->flags & RULE_SIGNAL_FRAME);
	return values_agree(sp, cfa);
}

// A word of zero means "not saved", and on s390x an odd one names a register.
static bool has_plain_word(const struct sframe_dialect *d, struct sframe_value value)
{
	if (value.kind == VALUE_FROM_REGISTER)
		return has_s390x_encoding(d) && d->version == 2 && !value.loads && !value.offset;
	return value.kind == VALUE_UNCHANGED ||
	       (value.loads && value.offset != 0 && !(has_s390x_encoding(d) && value.offset % 2));
}

// Returns NULL if a plain row will do.
static const char *why_not_plain(const struct sframe_dialect *d, const struct sframe_row *row)
{
	int fixed = sframe_fixed_return_offset(d->arch);
	if (!is_plain_cfa(d->arch, row->cfa))
		return row->cfa.loads
			       ? "the CFA is loaded from memory, which needs version 3"
			       : "the CFA is based on neither sp nor fp, which needs version 3";
	if (fixed ? row->ra.kind != VALUE_UNCHANGED : !has_plain_word(d, row->ra))
		return "the return address is in an unusual place, which needs version 3";
	if (!has_plain_word(d, row->fp))
		return "the frame pointer is in an unusual place, which needs version 3";
	if (!fixed && !has_s390x_encoding(d) && row->ra.kind == VALUE_UNCHANGED &&
	    row->fp.kind != VALUE_UNCHANGED)
		return "the frame pointer is saved without the return address, which needs version "
		       "3";
	return NULL;
}

// The control word for CFA + offset would be zero, which means "not saved".
static bool is_expressible(struct sframe_value value)
{
	return value.kind != VALUE_BEYOND_SFRAME && (value.kind != VALUE_FROM_CFA || value.loads);
}

// Returns NULL if a flexible row will do.
static const char *why_not_flexible(const struct sframe_dialect *d, const struct rule *rule,
				    const struct sframe_row *row)
{
	if (row->cfa.kind != VALUE_FROM_REGISTER)
		return "the CFA is more than a register, an offset and a load";
	if (has_s390x_encoding(d) &&
	    (row->cfa.offset % d->arch->word_size || row->cfa.offset < -INT32_MAX / 2))
		return "the CFA's offset cannot be scaled to words";
	if (!sp_follows_cfa(d, rule, row->cfa))
		return "the caller's sp does not follow from the CFA";
	if (!is_expressible(row->ra))
		return "the return address is computed, or unknown";
	if (!is_expressible(row->fp))
		return "the frame pointer is computed, or lost";
	return NULL;
}

const char *sframe_row_from_rule(const struct sframe_dialect *d, const struct rule *rule,
				 struct sframe_row *row)
{
	const struct arch *arch = d->arch;
	*row = (struct sframe_row){ .flags = rule->flags & (RULE_OUTERMOST | RULE_SIGNAL_FRAME |
							    RULE_SIGNED_RETURN) };
	if (rule->flags & RULE_OUTERMOST)
		return d->version < 2 ? "marking the outermost frame needs version 2" : NULL;

	row->cfa = value_of(arch, rule, &rule->cfa);
	if (rule->cfa.kind == RECIPE_EXPRESSION)
		recognize_plt(arch, recipe_expression(rule, &rule->cfa), row);
	row->fp = saved_value(arch, rule, arch->fp, arch->fp);
	row->ra = saved_value(arch, rule, rule->return_register, arch->link);
	struct sframe_value pushed = { VALUE_FROM_CFA, true,
				       .offset = sframe_fixed_return_offset(arch) };
	if (pushed.offset && values_agree(row->ra, pushed))
		row->ra = unchanged;

	const char *reason = why_not_flexible(d, rule, row);
	if (reason)
		return reason;
	if (d->version < 3 && (rule->flags & RULE_SIGNAL_FRAME))
		return "marking a signal frame needs version 3";
	if (d->version < 2 && row->stub.size && row->stub.size != SFRAME_V1_REPEAT_SIZE)
		return "stubs of this size need version 2";
	reason = why_not_plain(d, row);
	row->needs_flexible = reason != NULL;
	return d->version < 3 ? reason : NULL;
}

bool sframe_rows_agree(const struct sframe_row *a, const struct sframe_row *b)
{
	return a->flags == b->flags && values_agree(a->cfa, b->cfa) && values_agree(a->ra, b->ra) &&
	       values_agree(a->fp, b->fp);
}

struct words {
	int32_t items[6];
	unsigned count;
	unsigned needed; // the rest only say "not saved", which goes without saying
};

static void add_value(struct words *words, const struct sframe_dialect *d,
		      struct sframe_value value, bool flexible, bool is_cfa)
{
	bool from_register = value.kind == VALUE_FROM_REGISTER;
	int32_t number = from_register ? d->arch->registers[value.base].dwarf : 0;
	if (flexible && value.kind != VALUE_UNCHANGED)
		words->items[words->count++] = number << CONTROL_REGISTER_SHIFT |
					       (value.loads ? CONTROL_LOAD : 0) |
					       (from_register ? CONTROL_FROM_REGISTER : 0);
	bool names_register = from_register && !flexible && !is_cfa;
	words->items[words->count++] = names_register ? number << 1 | 1 : value.offset;
	if (value.kind != VALUE_UNCHANGED)
		words->needed = words->count;
}

void sframe_row_write(struct buffer *out, const struct sframe_dialect *d,
		      const struct sframe_row *row, bool flexible)
{
	if (row->flags & RULE_OUTERMOST) {
		buffer_byte(out, 0); // a row of no words
		return;
	}
	struct sframe_value cfa = row->cfa;
	if (has_s390x_encoding(d))
		cfa.offset = (cfa.offset - d->arch->cfa_above_sp) / d->arch->word_size;
	struct words words = { 0 };
	add_value(&words, d, cfa, flexible, true);
	if (flexible || !sframe_fixed_return_offset(d->arch))
		add_value(&words, d, row->ra, flexible, false);
	add_value(&words, d, row->fp, flexible, false);

	unsigned width_code = 0;
	for (unsigned i = 0; i < words.needed; i++) {
		int32_t word = words.items[i];
		width_code = (unsigned)max_u64(width_code,
					       (word != (int8_t)word) + (word != (int16_t)word));
	}
	buffer_byte(out, (uint8_t)((!flexible && cfa.base == d->arch->sp ? ROW_CFA_FROM_SP : 0) |
				   words.needed << ROW_COUNT_SHIFT | width_code << ROW_WIDTH_SHIFT |
				   (row->flags & RULE_SIGNED_RETURN ? ROW_SIGNED_RETURN : 0)));
	for (unsigned i = 0; i < words.needed; i++)
		buffer_uint(out, (uint64_t)words.items[i], 1u << width_code, d->big_endian);
}
