// Rules as DWARF call frame information. An FDE covers an unbroken run within one function. Its
// first rule is its CIE, which equal ones share, and each later rule is told as a difference.
#include "unwind/emit/emit.h"

#include "base/interner.h"
#include "unwind/emit/table_file.h"
#include "unwind/tables/cfi_format.h"
#include "unwind/tables/expression.h"
#include "unwind/tables/rule_table.h"

#define CIE_ID UINT32_MAX
#define CIE_VERSION 4	       // the first to say how large an address is
#define DATA_FACTOR (-1)       // any offset can be told, and the usual ones unsigned
#define SHORT_OPERAND_LIMIT 64 // what fits in the opcode's own byte

// For a pc that DWARF does not number. PowerPC's kernel uses it, and MIPS and RISC-V leave it free.
#define SPARE_COLUMN 67

struct writer {
	struct emission *emission;
	const struct arch *arch;
	struct buffer section, scratch;
	struct interner cies;
	VECTOR(uint32_t) cie_offsets;

	// The FDE being gathered, unless its extent is empty.
	struct piece extent;
	struct draft_rule initial, current;
	uint32_t location;
	struct buffer instructions;
};

static void put(const struct writer *w, struct buffer *out, uint64_t value, size_t width)
{
	buffer_uint(out, value, width, w->emission->object->big_endian);
}

static unsigned column_of(const struct arch *arch, unsigned slot)
{
	if (slot >= arch->register_count)
		return NO_DWARF_NUMBER;
	unsigned column = arch->registers[slot].dwarf;
	return column == NO_DWARF_NUMBER && slot == arch->pc ? SPARE_COLUMN : column;
}

// From a rule to one that DWARF can tell

static struct draft_recipe unpack(const struct arch *arch, const struct rule *rule,
				  const struct recipe *recipe)
{
	struct draft_recipe draft = { .kind = recipe->kind };
	if (draft.kind == RECIPE_AT_EXPRESSION || draft.kind == RECIPE_EXPRESSION) {
		draft.expression = recipe_expression(rule, recipe);
		return draft;
	}
	draft.base = recipe->base;
	draft.offset = recipe->offset;
	if (draft.kind == RECIPE_REGISTER && column_of(arch, draft.base) == NO_DWARF_NUMBER)
		return (struct draft_recipe){ .kind = RECIPE_UNKNOWN };
	return draft;
}

static bool describes(const struct draft_rule *draft, unsigned slot)
{
	return slot < MAX_REGISTERS && (draft->described & SLOT(slot));
}

// Says aloud what a rule takes for granted and DWARF does not.
static void spell_out(const struct arch *arch, struct draft_rule *draft)
{
	uint64_t lost =
		draft->flags & RULE_SIGNAL_FRAME ? SLOT(arch->register_count) - 1 : arch->preserved;
	lost &= ~(draft->described | SLOT(arch->pc) | SLOT(arch->sp) | SLOT(arch->fp) |
		  SLOT(draft->return_register));
	each_slot(slot, draft->flags & RULE_PARTIAL ? lost : 0)
		draft_describe(draft, slot, (struct draft_recipe){ .kind = RECIPE_UNDEFINED });

	// Where the CFA is not the caller's sp, debuggers take an unmentioned sp to be unchanged.
	bool sp_has_moved = draft->cfa.kind != RECIPE_REGISTER || draft->cfa.base != arch->sp ||
			    draft->cfa.offset != arch->cfa_above_sp;
	if (arch->cfa_above_sp && sp_has_moved && !describes(draft, arch->sp))
		draft_describe(draft, arch->sp,
			       (struct draft_recipe){ RECIPE_CFA, .offset = -arch->cfa_above_sp });
}

static void describe_outermost(const struct arch *arch, struct draft_rule *draft)
{
	draft->return_register = arch->link != NO_REGISTER ? arch->link : arch->pc;
	draft->cfa =
		(struct draft_recipe){ RECIPE_REGISTER, arch->sp, .offset = arch->cfa_above_sp };
	draft_describe(draft, draft->return_register,
		       (struct draft_recipe){ .kind = RECIPE_UNDEFINED });
}

// Returns NULL, or else why DWARF cannot express the rule.
static const char *translate(const struct arch *arch, const struct rule *rule,
			     struct draft_rule *draft)
{
	draft->flags = rule->flags;
	draft->return_register = rule->return_register;
	draft->described = 0;
	if (rule->flags & RULE_OUTERMOST) {
		describe_outermost(arch, draft);
		return NULL;
	}
	draft->cfa = unpack(arch, rule, &rule->cfa);
	if (draft->cfa.kind != RECIPE_REGISTER && draft->cfa.kind != RECIPE_EXPRESSION)
		return "the CFA is unknown";
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->count; saved++)
		draft_describe(draft, saved->target, unpack(arch, rule, saved));

	unsigned ra = rule->return_register;
	if (column_of(arch, ra) == NO_DWARF_NUMBER)
		return "the return address has no DWARF register number";
	// Any other unknown register is as good as undefined, but these would end the stack.
	if (describes(draft, ra) && draft->saved[ra].kind == RECIPE_UNKNOWN)
		return "the return address is unknown";
	if (describes(draft, arch->sp) && draft->saved[arch->sp].kind == RECIPE_UNKNOWN)
		return "the caller's sp is unknown";
	spell_out(arch, draft);
	return NULL;
}

// Instructions

static bool agree_on(const struct draft_rule *a, const struct draft_rule *b, unsigned slot)
{
	return describes(a, slot) == describes(b, slot) &&
	       (!describes(a, slot) || recipes_agree(&a->saved[slot], &b->saved[slot]));
}

static void put_instruction(struct buffer *out, uint8_t opcode, uint64_t operand)
{
	buffer_byte(out, opcode);
	buffer_uleb(out, operand);
}

static void put_expression(struct buffer *out, struct bytes expression)
{
	buffer_uleb(out, expression.size);
	buffer_append(out, expression.data, expression.size);
}

static void put_cfa(const struct writer *w, struct buffer *out, const struct draft_recipe *from,
		    const struct draft_recipe *to)
{
	bool was_plain = from->kind == RECIPE_REGISTER;
	if (to->kind == RECIPE_EXPRESSION) {
		buffer_byte(out, DW_CFA_def_cfa_expression);
		put_expression(out, to->expression);
	} else if (to->offset < 0) {
		put_instruction(out, DW_CFA_def_cfa_sf, column_of(w->arch, to->base));
		buffer_sleb(out, to->offset / DATA_FACTOR);
	} else if (was_plain && from->base == to->base) {
		put_instruction(out, DW_CFA_def_cfa_offset, (uint64_t)to->offset);
	} else {
		put_instruction(out, DW_CFA_def_cfa, column_of(w->arch, to->base));
		buffer_uleb(out, (uint64_t)to->offset);
	}
}

static void put_register_plus_offset(struct buffer *out, unsigned column, unsigned base,
				     int64_t offset)
{
	if (offset == 0) {
		put_instruction(out, DW_CFA_register, column);
		buffer_uleb(out, base);
		return;
	}
	struct buffer sum = { 0 };
	expression_append_register(&sum, base, offset, false);
	put_instruction(out, DW_CFA_val_expression, column);
	put_expression(out, buffer_bytes(&sum));
	out->failed |= sum.failed;
	buffer_deinit(&sum);
}

static void put_saved(const struct writer *w, struct buffer *out, unsigned column,
		      const struct draft_recipe *recipe)
{
	int64_t factored = recipe->offset / DATA_FACTOR;
	switch (recipe->kind) {
	case RECIPE_AT_CFA:
		if (column < SHORT_OPERAND_LIMIT && factored >= 0) {
			put_instruction(out, (uint8_t)(DW_CFA_offset | column), (uint64_t)factored);
			break;
		}
		put_instruction(out, DW_CFA_offset_extended_sf, column);
		buffer_sleb(out, factored);
		break;
	case RECIPE_CFA:
		put_instruction(out, DW_CFA_val_offset_sf, column);
		buffer_sleb(out, factored);
		break;
	case RECIPE_REGISTER:
		put_register_plus_offset(out, column, column_of(w->arch, recipe->base),
					 recipe->offset);
		break;
	case RECIPE_AT_EXPRESSION:
	case RECIPE_EXPRESSION:
		put_instruction(out,
				recipe->kind == RECIPE_EXPRESSION ? DW_CFA_val_expression
								  : DW_CFA_expression,
				column);
		put_expression(out, recipe->expression);
		break;
	default:
		put_instruction(out, DW_CFA_undefined, column);
	}
}

// `initial` is the rule that DW_CFA_restore goes back to.
static void put_difference(const struct writer *w, struct buffer *out,
			   const struct draft_rule *initial, const struct draft_rule *from,
			   const struct draft_rule *to)
{
	if (!recipes_agree(&from->cfa, &to->cfa))
		put_cfa(w, out, &from->cfa, &to->cfa);
	each_slot(slot, from->described | to->described) {
		unsigned column = column_of(w->arch, slot);
		if (column == NO_DWARF_NUMBER || agree_on(from, to, slot))
			continue;
		if (!agree_on(initial, to, slot))
			put_saved(w, out, column, &to->saved[slot]);
		else if (column < SHORT_OPERAND_LIMIT)
			buffer_byte(out, (uint8_t)(DW_CFA_restore | column));
		else
			put_instruction(out, DW_CFA_restore_extended, column);
	}
}

static void put_advance(const struct writer *w, struct buffer *out, uint32_t distance)
{
	unsigned width_code = (distance > UINT8_MAX) + (distance > UINT16_MAX);
	if (distance >= SHORT_OPERAND_LIMIT) {
		buffer_byte(out, (uint8_t)(DW_CFA_advance_loc1 + width_code));
		put(w, out, distance, 1u << width_code);
	} else if (distance > 0) {
		buffer_byte(out, (uint8_t)(DW_CFA_advance_loc | distance));
	}
}

// Entries

// Takes all but the length from `scratch`. Zeros, which are DW_CFA_nop, pad it to a word.
static void put_entry(struct writer *w)
{
	put(w, &w->section, round_up(4 + w->scratch.size, w->arch->word_size) - 4, 4);
	buffer_append(&w->section, w->scratch.data, w->scratch.size);
	buffer_align(&w->section, w->arch->word_size);
}

// Returns the offset of the CIE for the FDE's first rule, which is written if it is new.
static uint32_t find_cie(struct writer *w)
{
	static const struct draft_rule nothing;
	struct buffer *out = &w->scratch;
	out->size = 0;
	put(w, out, CIE_ID, 4);
	buffer_byte(out, CIE_VERSION);
	buffer_text(out, w->initial.flags & RULE_SIGNAL_FRAME ? "S" : "");
	buffer_byte(out, '\0');
	buffer_byte(out, w->arch->word_size);
	buffer_byte(out, 0); // no segment selectors
	buffer_uleb(out, 1); // code is measured in bytes
	buffer_sleb(out, DATA_FACTOR);
	buffer_uleb(out, column_of(w->arch, w->initial.return_register));
	put_difference(w, out, &nothing, &nothing, &w->initial);

	uint32_t number = intern(&w->cies, buffer_bytes(out));
	if (number == w->cie_offsets.count &&
	    vector_push(&w->cie_offsets, (uint32_t)w->section.size))
		put_entry(w);
	return number < w->cie_offsets.count ? w->cie_offsets.items[number] : 0;
}

static void finish_fde(struct writer *w)
{
	if (w->extent.start == w->extent.end)
		return;
	uint32_t cie = find_cie(w);
	struct buffer *out = &w->scratch;
	out->size = 0;
	put(w, out, cie, 4);
	put(w, out, w->emission->index->header->base + w->extent.start, w->arch->word_size);
	put(w, out, w->extent.end - w->extent.start, w->arch->word_size);
	buffer_append(out, w->instructions.data, w->instructions.size);
	put_entry(w);
	w->instructions.size = 0;
}

static bool continues_fde(const struct writer *w, struct piece piece, const struct draft_rule *rule)
{
	// No instruction makes a register unmentioned once the CIE has mentioned it.
	return w->extent.start != w->extent.end && piece.start == w->extent.end &&
	       piece.function == w->extent.function &&
	       rule->return_register == w->initial.return_register &&
	       !((rule->flags ^ w->initial.flags) & RULE_SIGNAL_FRAME) &&
	       !(w->initial.described & ~rule->described);
}

static void add_row(struct writer *w, struct piece piece, const struct draft_rule *rule)
{
	if (!continues_fde(w, piece, rule)) {
		finish_fde(w);
		w->extent = piece;
		w->location = piece.start;
		w->initial = w->current = *rule;
		w->current.flags &= ~RULE_SIGNED_RETURN; // a CIE always starts unsigned
	}
	put_advance(w, &w->instructions, piece.start - w->location);
	put_difference(w, &w->instructions, &w->initial, &w->current, rule);
	if ((w->current.flags ^ rule->flags) & RULE_SIGNED_RETURN)
		buffer_byte(&w->instructions, DW_CFA_AARCH64_negate_ra_state);
	w->current = *rule;
	w->location = piece.start;
	w->extent.end = piece.end;
	w->emission->row_count++;
}

bool emit_debug_frame(struct emission *emission, struct error *err)
{
	struct writer w = { .emission = emission, .arch = emission->index->arch };
	struct draft_rule rule = { 0 };
	for (struct piece piece = { 0 }; piece_next(emission->index, &piece);) {
		if (!piece.rule)
			continue;
		const char *reason = translate(w.arch, piece.rule, &rule);
		if (reason)
			vector_push(&emission->omissions, (struct omission){ piece, reason });
		else
			add_row(&w, piece, &rule);
	}
	finish_fde(&w);

	// MIPS tools know debugging sections by their type.
	uint32_t type = emission->object->machine == EM_MIPS ? SHT_MIPS_DWARF : SHT_PROGBITS;
	table_file_write(&emission->file, emission->object,
			 (struct section){ .name = ".debug_frame",
					   .type = type,
					   .alignment = w.arch->word_size,
					   .stored = buffer_bytes(&w.section) });
	bool failed = w.section.failed || w.scratch.failed || w.instructions.failed ||
		      w.cies.failed || w.cie_offsets.failed || emission->omissions.failed ||
		      emission->file.failed;
	buffer_deinit(&w.section);
	buffer_deinit(&w.scratch);
	buffer_deinit(&w.instructions);
	interner_deinit(&w.cies);
	vector_deinit(&w.cie_offsets);
	return !failed || error_no_memory(err);
}
