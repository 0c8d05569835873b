#include "unwind/tables/cfi_program.h"

enum {
	// These three keep an operand in their low six bits.
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,

	DW_CFA_nop = 0x00,
	DW_CFA_set_loc = 0x01,
	DW_CFA_advance_loc1 = 0x02,
	DW_CFA_advance_loc2 = 0x03,
	DW_CFA_advance_loc4 = 0x04,
	DW_CFA_offset_extended = 0x05,
	DW_CFA_restore_extended = 0x06,
	DW_CFA_undefined = 0x07,
	DW_CFA_same_value = 0x08,
	DW_CFA_register = 0x09,
	DW_CFA_remember_state = 0x0a,
	DW_CFA_restore_state = 0x0b,
	DW_CFA_def_cfa = 0x0c,
	DW_CFA_def_cfa_register = 0x0d,
	DW_CFA_def_cfa_offset = 0x0e,
	DW_CFA_def_cfa_expression = 0x0f,
	DW_CFA_expression = 0x10,
	DW_CFA_offset_extended_sf = 0x11,
	DW_CFA_def_cfa_sf = 0x12,
	DW_CFA_def_cfa_offset_sf = 0x13,
	DW_CFA_val_offset = 0x14,
	DW_CFA_val_offset_sf = 0x15,
	DW_CFA_val_expression = 0x16,
	DW_CFA_MIPS_advance_loc8 = 0x1d,
	DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size = 0x2e,
	DW_CFA_GNU_negative_offset_extended = 0x2f,
};

enum {
	DW_EH_PE_uleb128 = 0x01,
	DW_EH_PE_udata2 = 0x02,
	DW_EH_PE_udata4 = 0x03,
	DW_EH_PE_udata8 = 0x04,
	DW_EH_PE_signed = 0x08,
	DW_EH_PE_pcrel = 0x10,
	DW_EH_PE_aligned = 0x50,
};

#define MAX_REMEMBERED 16

struct machine {
	struct rule_table *table;
	const struct cie *cie;
	struct cursor code;
	uint64_t section_address;
	uint64_t location, end;
	struct draft_rule row;
	size_t depth;
	struct draft_rule *remembered;
};

static uint64_t read_encoded_number(struct cursor *c, uint8_t encoding, unsigned address_size)
{
	bool is_signed = encoding & DW_EH_PE_signed;
	size_t width = 0; // fails the read
	switch (encoding & 7) {
	case DW_EH_PE_uleb128:
		return cursor_leb(c, is_signed);
	case DW_EH_PE_absptr:
		width = address_size;
		break;
	case DW_EH_PE_udata2:
	case DW_EH_PE_udata4:
	case DW_EH_PE_udata8:
		width = (size_t)1 << ((encoding & 7) - 1);
		break;
	default:
		break;
	}
	return is_signed ? (uint64_t)cursor_int(c, width) : cursor_uint(c, width);
}

uint64_t cfi_read_pointer(struct cursor *c, uint8_t encoding, unsigned address_size,
			  uint64_t section_address)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t here = section_address + c->pos;
	unsigned relative_to = encoding & 0x70;
	if (relative_to == DW_EH_PE_aligned)
		cursor_skip(c, -here % address_size);
	uint64_t value = read_encoded_number(c, encoding, address_size);
	// The text and data bases are zero on every CPU with a descriptor. So is a null pointer's.
	if (relative_to == DW_EH_PE_pcrel && value != 0)
		value += here;
	return address_size == 4 ? (uint32_t)value : value;
}

// Ends the current row, and starts the next at `location`.
static void move_to(struct machine *m, uint64_t location)
{
	if (m->code.failed || location < m->location ||
	    !rule_table_add(m->table, m->location, min_u64(location, m->end), &m->row))
		cursor_fail(&m->code);
	m->location = location;
}

static void advance(struct machine *m, uint64_t delta)
{
	move_to(m, m->location + delta * m->cie->code_factor);
}

static unsigned read_register(struct machine *m)
{
	return arch_slot_by_dwarf(m->table->arch, cursor_uleb(&m->code));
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

static void restore(struct machine *m, unsigned slot)
{
	keep_unchanged(m, slot);
	if (slot != NO_REGISTER && (m->cie->initial.described >> slot & 1))
		draft_describe(&m->row, slot, m->cie->initial.saved[slot]);
}

static bool change_register(struct machine *m, uint8_t op)
{
	unsigned slot = read_register(m);
	struct draft_recipe recipe = { 0 };
	switch (op) {
	case DW_CFA_restore_extended:
		restore(m, slot);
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
	const struct arch *arch = m->table->arch;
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
		move_to(m, cfi_read_pointer(&m->code, m->cie->pointer_encoding,
					    m->cie->address_size, m->section_address));
		return true;
	case DW_CFA_offset:
		draft_describe(&m->row, arch_slot_by_dwarf(arch, low),
			       (struct draft_recipe){ .kind = RECIPE_AT_CFA,
						      .offset = read_offset(m, false) });
		return true;
	case DW_CFA_restore:
		restore(m, arch_slot_by_dwarf(arch, low));
		return true;
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->row;
		return true;
	case DW_CFA_restore_state:
		if (m->depth == 0)
			return false;
		m->row = m->remembered[--m->depth];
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
		return arch->signs_return_addresses;
	case DW_CFA_GNU_args_size: // matters only to landing pads
		cursor_uleb(&m->code);
		return true;
	default:
		return change_register(m, op);
	}
}

static bool run(struct machine *m)
{
	struct draft_rule remembered[MAX_REMEMBERED];
	m->remembered = remembered;
	while (cursor_more(&m->code))
		if (!execute(m, cursor_u8(&m->code)))
			cursor_fail(&m->code);
	m->remembered = NULL;
	if (m->location < m->end)
		move_to(m, m->end);
	return !m->code.failed;
}

bool cfi_run_initial(struct rule_table *table, struct cie *cie, struct cursor instructions)
{
	struct machine m = {
		.table = table, .cie = cie, .code = instructions, .row = cie->initial
	};
	bool ok = run(&m);
	cie->initial = m.row;
	return ok;
}

bool cfi_run_function(struct rule_table *table, const struct cie *cie, struct cursor instructions,
		      uint64_t section_address, uint64_t start, uint64_t end)
{
	struct machine m = {
		.table = table,
		.cie = cie,
		.code = instructions,
		.section_address = section_address,
		.location = start,
		.end = end,
		.row = cie->initial,
	};
	return run(&m);
}
