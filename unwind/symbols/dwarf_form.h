// DWARF's forms: how a value is encoded, and what it then stands for. Safe from any thread.
#pragma once

#include "unwind/symbols/dwarf.h"

// clang-format off
enum form {
	DW_FORM_addr = 0x01, DW_FORM_block2 = 0x03, DW_FORM_block4, DW_FORM_data2, DW_FORM_data4,
	DW_FORM_data8, DW_FORM_string, DW_FORM_block, DW_FORM_block1, DW_FORM_data1, DW_FORM_flag,
	DW_FORM_sdata, DW_FORM_strp, DW_FORM_udata,
	DW_FORM_ref_addr = 0x10, DW_FORM_ref1, DW_FORM_ref2, DW_FORM_ref4, DW_FORM_ref8,
	DW_FORM_ref_udata, DW_FORM_indirect, DW_FORM_sec_offset, DW_FORM_exprloc,
	DW_FORM_flag_present, DW_FORM_strx, DW_FORM_addrx, DW_FORM_ref_sup4, DW_FORM_strp_sup,
	DW_FORM_data16, DW_FORM_line_strp,
	DW_FORM_ref_sig8 = 0x20, DW_FORM_implicit_const, DW_FORM_loclistx, DW_FORM_rnglistx,
	DW_FORM_ref_sup8, DW_FORM_strx1, DW_FORM_strx2, DW_FORM_strx3, DW_FORM_strx4,
	DW_FORM_addrx1, DW_FORM_addrx2, DW_FORM_addrx3, DW_FORM_addrx4,
	DW_FORM_GNU_addr_index = 0x1f01, DW_FORM_GNU_str_index,
	DW_FORM_GNU_ref_alt = 0x1f20, DW_FORM_GNU_strp_alt,
	DW_FORM_LLVM_addrx_offset = 0x2001,
};
// clang-format on

// Decoded, but not yet resolved. A form of 0 means that the attribute is absent.
struct attribute {
	uint32_t form;
	uint64_t value; // of DW_FORM_string, the cursor's position at the text
};

// Where an entry is. `dwarf` is NULL for nowhere.
struct die_place {
	const struct dwarf *dwarf;
	uint64_t offset; // in .debug_info
};

#define SIZE_VARIES UINT8_MAX

// In bytes, unless it varies.
unsigned form_size(uint64_t form, struct dwarf_format format);

// A form that is not known fails the cursor, since nothing after it can be found.
struct attribute form_read(struct cursor *c, uint64_t form, struct dwarf_format format);

// Reads a value whose size is known. One of no bytes, or of more than a number has, is 0.
static inline uint64_t form_read_fixed(struct cursor *c, unsigned size)
{
	if (size - 1 >= sizeof(uint64_t)) {
		cursor_skip(c, size);
		return 0;
	}
	if (cursor_left(c) < sizeof(uint64_t))
		return cursor_uint(c, size);
	// Sizes cannot be predicted, so read the largest and step back.
	unsigned spare = sizeof(uint64_t) - size;
	uint64_t value = cursor_u64(c);
	c->pos -= spare;
	return c->big_endian ? value >> 8 * spare : value & UINT64_MAX >> 8 * spare;
}

// For an attribute that is absent, damaged or of another class, these give NULL, an address outside
// the code, and nowhere. `home` is the section that the attribute was read from.
const char *attribute_string_in(const struct dwarf_unit *unit, enum dwarf_section home,
				struct attribute attribute);
uint64_t attribute_address(const struct dwarf_unit *unit, struct attribute attribute);
struct die_place attribute_reference(const struct dwarf_unit *unit, struct attribute attribute);

static inline const char *attribute_string(const struct dwarf_unit *unit,
					   struct attribute attribute)
{
	return attribute_string_in(unit, DEBUG_INFO, attribute);
}

bool form_is_address(uint32_t form);

// Reads entry number `index` of a table of `width`-byte values. Damage gives UINT64_MAX, which is
// neither an offset nor the address of any code.
uint64_t unit_table_entry(const struct dwarf_unit *unit, struct bytes table, uint64_t index,
			  unsigned width);
