#include "unwind/symbols/dwarf_form.h"

unsigned form_size(uint64_t form, struct dwarf_format format)
{
	// clang-format off
	switch (form) {
	case DW_FORM_flag_present: case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_strx1: case DW_FORM_addrx1:
	case DW_FORM_flag:
		return 1;
	case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3: case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
	case DW_FORM_ref_sup4:
		return 4;
	case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.version == 2 ? format.address_size : format.offset_size;
	case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	default:
		return SIZE_VARIES;
	}
	// clang-format on
}

static uint64_t read_varying(struct cursor *c, uint64_t form)
{
	switch (form) {
	case DW_FORM_sdata:
		return cursor_leb(c, true);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_uleb(c);
	case DW_FORM_LLVM_addrx_offset: {
		uint64_t index = min_u64(cursor_uleb(c), UINT32_MAX);
		return index << 32 | cursor_u32(c);
	}
	case DW_FORM_string: {
		size_t start = c->pos;
		cursor_string(c);
		return c->failed ? UINT64_MAX : start;
	}
	case DW_FORM_block1:
		cursor_skip(c, cursor_u8(c));
		return 0;
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_skip(c, form == DW_FORM_block2 ? cursor_u16(c) : cursor_u32(c));
		return 0;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(c, cursor_uleb(c));
		return 0;
	default:
		cursor_fail(c);
		return 0;
	}
}

struct attribute form_read(struct cursor *c, uint64_t form, struct dwarf_format format)
{
	if (form == DW_FORM_indirect)
		form = cursor_uleb(c);
	struct attribute read = { .form = (uint32_t)form };
	unsigned size = form_size(form, format);
	read.value = size == SIZE_VARIES ? read_varying(c, form) : form_read_fixed(c, size);
	return read;
}

uint64_t unit_table_entry(const struct dwarf_unit *unit, struct bytes table, uint64_t index,
			  unsigned width)
{
	struct cursor c =
		cursor_at(table, min_u64(index, UINT32_MAX) * width, unit->dwarf->big_endian);
	uint64_t value = cursor_uint(&c, width);
	return c.failed ? UINT64_MAX : value;
}

const char *attribute_string_in(const struct dwarf_unit *unit, enum dwarf_section home,
				struct attribute attribute)
{
	const struct dwarf *dwarf = unit->dwarf;
	switch (attribute.form) {
	case DW_FORM_string:
		return string_table_at(dwarf->sections[home], attribute.value);
	case DW_FORM_strp:
		return string_table_at(dwarf->sections[DEBUG_STR], attribute.value);
	case DW_FORM_line_strp:
		return string_table_at(dwarf->sections[DEBUG_LINE_STR], attribute.value);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return dwarf->supplement ? string_table_at(dwarf->supplement->sections[DEBUG_STR],
							   attribute.value)
					 : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return string_table_at(dwarf->sections[DEBUG_STR],
				       unit_table_entry(unit, unit->string_offsets, attribute.value,
							unit->format.offset_size));
	default:
		return NULL;
	}
}

bool form_is_address(uint32_t form)
{
	return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4) ||
	       form == DW_FORM_LLVM_addrx_offset;
}

uint64_t attribute_address(const struct dwarf_unit *unit, struct attribute attribute)
{
	if (attribute.form == DW_FORM_addr)
		return attribute.value;
	if (!form_is_address(attribute.form))
		return 0;
	bool has_offset = attribute.form == DW_FORM_LLVM_addrx_offset;
	uint64_t address =
		unit_table_entry(unit, unit->addresses, attribute.value >> (has_offset ? 32 : 0),
				 unit->format.address_size);
	// A dropped function's address is 0, and an offset from that could land in live code.
	return has_offset && address != 0 ? add_saturating(address, (uint32_t)attribute.value)
					  : address;
}

struct die_place attribute_reference(const struct dwarf_unit *unit, struct attribute attribute)
{
	switch (attribute.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		return (struct die_place){ unit->dwarf, unit->start + attribute.value };
	case DW_FORM_ref_addr:
		return (struct die_place){ unit->dwarf, unit->references_base + attribute.value };
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return (struct die_place){ unit->dwarf->supplement, attribute.value };
	default:
		return (struct die_place){ 0 };
	}
}
