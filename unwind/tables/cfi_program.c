#include "unwind/tables/cfi_program.h"

#include "unwind/tables/cfi_format.h"

#define MAX_REMEMBERED 4096
#define AARCH64_RA_SIGN_STATE 34 // a column that holds 1 while the return address is signed

struct machine {
	const struct cfi_section *section;
	struct rule_table *table;
	const struct cie *cie;
	const struct fde *fde;
	struct cursor code;
	uint64_t location;
	struct draft_rule row;
	struct draft_rule initial; // as the CIE leaves the row
	rule_stack *remembered;	   // only the first `depth` belong to this function
	size_t depth;
};

// Ends the current row, and starts the next at `location`.
static void move_to(struct machine *m, uint64_t location)
{
	if (m->code.failed || location < m->location ||
	    !rule_table_add(m->table, m->location, min_u64(location, m->fde->end), &m->row))
		cursor_fail(&m->code);
	m->location = location;
}

static void advance(struct machine *m, uint64_t delta)
{
	move_to(m, m->location + delta * m->cie->code_factor);
}

static bool is_alias(const struct arch *arch, uint64_t column)
{
	unsigned slot = arch_slot_by_dwarf(arch, column);
	return slot != NO_REGISTER && arch->registers[slot].dwarf != column;
}

static unsigned slot_of(const struct machine *m, uint64_t column)
{
	const struct arch *arch = m->table->arch;
	unsigned slot = arch_slot_by_dwarf(arch, column);
	// A signal frame keeps the interrupted pc apart from the link register, and where DWARF has
	// no number for the pc, it makes one up.
	if (slot == NO_REGISTER)
		return column == m->cie->return_column ? arch->pc : NO_REGISTER;
	// PowerPC has two numberings, and the link register of one is a vector of the other. The
	// return address's column shows which is in use.
	return is_alias(arch, column) && !is_alias(arch, m->cie->return_column) ? NO_REGISTER
										: slot;
}

static unsigned read_register(struct machine *m)
{
	return slot_of(m, cursor_uleb(&m->code));
}

static int64_t factored(const struct machine *m, uint64_t operand)
{
	return (int64_t)(operand * (uint64_t)m->cie->data_factor);
}

static int64_t read_offset(struct machine *m, bool is_signed)
{
	return factored(m, cursor_leb(&m->code, is_signed));
}

static struct bytes read_expression(struct machine *m)
{
	return cursor_bytes(&m->code, cursor_uleb(&m->code));
}

static void keep_unchanged(struct machine *m, unsigned slot)
{
	if (slot != NO_REGISTER)
		m->row.described &= ~(UINT64_C(1) << slot);
}

static void set_signed(struct machine *m, bool is_signed)
{
	m->row.flags = (m->row.flags & ~RULE_SIGNED_RETURN) | (is_signed ? RULE_SIGNED_RETURN : 0);
}

static bool is_sign_state(const struct machine *m, uint64_t column)
{
	return column == AARCH64_RA_SIGN_STATE && m->table->arch->signs_return_addresses;
}

static void restore(struct machine *m, uint64_t column)
{
	unsigned slot = slot_of(m, column);
	keep_unchanged(m, slot);
	if (slot != NO_REGISTER && (m->initial.described >> slot & 1))
		draft_describe(&m->row, slot, m->initial.saved[slot]);
	if (is_sign_state(m, column))
		set_signed(m, m->initial.flags & RULE_SIGNED_RETURN);
}

static bool remember(struct machine *m)
{
	if (m->depth < m->remembered->count)
		m->remembered->items[m->depth] = m->row;
	else if (m->depth == MAX_REMEMBERED || !rule_table_spend(m->table, sizeof m->row) ||
		 !vector_push(m->remembered, m->row))
		return false;
	m->depth++;
	return true;
}

static bool change_register(struct machine *m, uint8_t op)
{
	uint64_t column = cursor_uleb(&m->code);
	unsigned slot = slot_of(m, column);
	struct draft_recipe recipe = { 0 };
	switch (op) {
	case DW_CFA_restore_extended:
		restore(m, column);
		return true;
	case DW_CFA_same_value:
		keep_unchanged(m, slot);
		return true;
	case DW_CFA_undefined:
		recipe.kind = RECIPE_UNDEFINED;
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		recipe.kind = RECIPE_AT_CFA;
		recipe.offset = read_offset(m, op == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		recipe.kind = RECIPE_AT_CFA;
		recipe.offset = factored(m, -cursor_uleb(&m->code));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		recipe.kind = RECIPE_CFA;
		recipe.offset = read_offset(m, op == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_register:
		recipe.kind = RECIPE_REGISTER;
		recipe.base = read_register(m);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		recipe.kind = op == DW_CFA_expression ? RECIPE_AT_EXPRESSION : RECIPE_EXPRESSION;
		recipe.expression = read_expression(m);
		if (is_sign_state(m, column))
			set_signed(m, recipe.expression.size == 1 &&
					      recipe.expression.data[0] != DW_OP_lit0);
		break;
	default:
		return false;
	}
	draft_describe(&m->row, slot, recipe);
	return true;
}

// The register and offset outlast an expression, as hand-written assembly expects of libgcc.
static bool change_cfa(struct machine *m, uint8_t op)
{
	struct draft_recipe *cfa = &m->row.cfa;
	if (op == DW_CFA_def_cfa_expression) {
		cfa->kind = RECIPE_EXPRESSION;
		cfa->expression = read_expression(m);
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register) {
		cfa->kind = RECIPE_REGISTER;
		cfa->base = read_register(m);
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)cursor_uleb(&m->code);
	if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		cfa->offset = read_offset(m, true);
	return true;
}

static bool execute(struct machine *m, uint8_t op)
{
	unsigned low = op & 0x3f;
	switch (op & 0xc0 ?: op) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		advance(m, low);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, cursor_uint(&m->code, (size_t)1 << (op - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_MIPS_advance_loc8:
		advance(m, cursor_u64(&m->code));
		return true;
	case DW_CFA_set_loc:
		move_to(m, cfi_read_location(m->section, m->cie, &m->code, m->fde->start));
		return true;
	case DW_CFA_offset:
		draft_describe(&m->row, slot_of(m, low),
			       (struct draft_recipe){ .kind = RECIPE_AT_CFA,
						      .offset = read_offset(m, false) });
		return true;
	case DW_CFA_restore:
		restore(m, low);
		return true;
	case DW_CFA_remember_state:
		return remember(m);
	case DW_CFA_restore_state:
		if (m->depth == 0)
			return false;
		m->row = m->remembered->items[--m->depth];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		return change_cfa(m, op);
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
		m->row.flags ^= RULE_SIGNED_RETURN;
		return m->table->arch->signs_return_addresses;
	case DW_CFA_AARCH64_set_ra_state:
		set_signed(m, cursor_uleb(&m->code) != 0);
		cursor_sleb(&m->code); // where it was signed, which only a check of the code needs
		return m->table->arch->signs_return_addresses;
	case DW_CFA_GNU_args_size: // matters only to landing pads
		cursor_uleb(&m->code);
		return true;
	default:
		return change_register(m, op);
	}
}

static bool run(struct machine *m, struct cursor instructions)
{
	m->code = instructions;
	while (cursor_more(&m->code))
		if (!execute(m, cursor_u8(&m->code)))
			cursor_fail(&m->code);
	return !m->code.failed;
}

bool cfi_run(const struct cfi_section *section, const struct cie *cie, const struct fde *fde,
	     rule_stack *remembered)
{
	struct machine m = {
		.section = section,
		.table = section->table,
		.cie = cie,
		.fde = fde,
		.location = fde->start,
		.row = { .source = section->source,
			 .flags = cie->is_signal_frame ? RULE_SIGNAL_FRAME : 0,
			 .cfa.base = NO_REGISTER },
		.remembered = remembered,
	};
	m.row.return_register = slot_of(&m, cie->return_column);
	// A CIE's instructions may advance and remember too, so they run anew for each function.
	if (!rule_table_spend(m.table, cursor_left(&cie->instructions)) ||
	    !run(&m, cie->instructions))
		return false;
	m.initial = m.row;
	if (run(&m, fde->instructions) && m.location < fde->end)
		move_to(&m, fde->end);
	return !m.code.failed;
}
