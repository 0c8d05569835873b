#include "unwind/symbols/dwarf_die.h"

// Fields may take no bytes, so this also bounds the work that a byte of entries can cause.
#define MAX_FIELDS 64
#define FREE_ENTRY_SIZE 512

static enum die_role role_of(uint64_t tag)
{
	switch (tag) {
	case 0x11: // DW_TAG_compile_unit
	case 0x4a: // DW_TAG_skeleton_unit
		return ROLE_CODE_UNIT;
	case 0x3c: // DW_TAG_partial_unit
		return ROLE_PARTIAL_UNIT;
	case 0x39: // DW_TAG_namespace
		return ROLE_NAMESPACE;
	case 0x02: // DW_TAG_class_type
	case 0x04: // DW_TAG_enumeration_type
	case 0x13: // DW_TAG_structure_type
	case 0x17: // DW_TAG_union_type
		return ROLE_TYPE;
	case 0x2e: // DW_TAG_subprogram
		return ROLE_FUNCTION;
	case 0x1d: // DW_TAG_inlined_subroutine
		return ROLE_INLINED_CALL;
	default:
		return ROLE_NONE;
	}
}

static enum die_attribute attribute_of(uint64_t name)
{
	// clang-format off
	switch (name) {
	case 0x03:   return AT_NAME;
	case 0x10:   return AT_LINES;          // DW_AT_stmt_list
	case 0x11:   return AT_LOW_PC;
	case 0x12:   return AT_HIGH_PC;
	case 0x1b:   return AT_DIRECTORY;      // DW_AT_comp_dir
	case 0x31:                             // DW_AT_abstract_origin
	case 0x47:   return AT_ORIGIN;         // DW_AT_specification
	case 0x3b:   return AT_DECLARED_LINE;
	case 0x55:   return AT_RANGES;
	case 0x58:   return AT_CALL_FILE;
	case 0x59:   return AT_CALL_LINE;
	case 0x6e:
	case 0x2007: return AT_LINKAGE_NAME;   // also under its older, MIPS number
	case 0x72:   return AT_STRINGS_BASE;   // DW_AT_str_offsets_base
	case 0x73:
	case 0x2133: return AT_ADDRESSES_BASE; // DW_AT_addr_base, and its GNU forerunner
	case 0x74:
	case 0x2132: return AT_RANGES_BASE;    // DW_AT_rnglists_base, and its GNU forerunner
	case 0x2131: return AT_SPLIT_ID;       // DW_AT_GNU_dwo_id
	case 0x76:
	case 0x2130: return AT_SPLIT_FILE;     // DW_AT_dwo_name, and its GNU forerunner
	default:     return AT_IGNORED;
	}
	// clang-format on
}

static void add_field(struct abbrev *abbrev, const struct abbrev_field *field)
{
	int size = form_size(field->form);
	abbrev->field_count++;
	abbrev->has_code |= field->attribute == AT_LOW_PC || field->attribute == AT_RANGES;
	abbrev->size_varies |= size == SIZE_VARIES;
	abbrev->addresses += size == SIZE_OF_ADDRESS;
	abbrev->offsets += size == SIZE_OF_OFFSET;
	abbrev->bytes += size > 0 ? size : 0;
}

// Returns false at the end of a table, and at damage.
static bool read_abbrev(struct cursor *c, struct abbrev *abbrev,
			struct abbrev_field fields[MAX_FIELDS])
{
	*abbrev = (struct abbrev){ .code = cursor_uleb(c), .fields = fields };
	if (abbrev->code == 0)
		return false;
	abbrev->role = role_of(cursor_uleb(c));
	abbrev->has_children = cursor_u8(c);
	for (;;) {
		uint64_t name = cursor_uleb(c), form = cursor_uleb(c);
		if (name == 0 && form == 0)
			break;
		if (abbrev->field_count == MAX_FIELDS || form > UINT16_MAX)
			return false;
		struct abbrev_field *field = &fields[abbrev->field_count];
		*field = (struct abbrev_field){ (uint16_t)form, attribute_of(name),
						form == DW_FORM_implicit_const ? cursor_sleb(c)
									       : 0 };
		add_field(abbrev, field);
	}
	return !c->failed;
}

struct abbrev_census abbrev_census(struct bytes section)
{
	struct abbrev_census census = { 0 };
	struct abbrev_field fields[MAX_FIELDS];
	struct abbrev abbrev;
	for (struct cursor c = cursor_over(section, false); cursor_more(&c);) {
		if (!read_abbrev(&c, &abbrev, fields))
			continue;
		census.has_functions |= abbrev.role == ROLE_FUNCTION;
		census.has_inlined_calls |= abbrev.role == ROLE_INLINED_CALL;
		for (size_t i = 0; i < abbrev.field_count; i++)
			census.names_split_files |= fields[i].attribute == AT_SPLIT_FILE;
	}
	return census;
}

static int by_code(const void *left, const void *right)
{
	const struct abbrev *a = left, *b = right;
	return COMPARE(a->code, b->code);
}

struct abbrev_table abbrev_table_read(struct dwarf *dwarf, uint64_t offset)
{
	VECTOR(struct abbrev) list = { 0 };
	struct cursor c = dwarf_cursor(dwarf, DEBUG_ABBREV, offset);
	struct abbrev abbrev;
	struct abbrev_field fields[MAX_FIELDS];
	while (read_abbrev(&c, &abbrev, fields)) {
		size_t size = abbrev.field_count * sizeof *fields;
		if (!dwarf_spend(dwarf, sizeof abbrev + size) ||
		    !(abbrev.fields = arena_copy(&dwarf->arena, fields, size)))
			break;
		vector_push(&list, abbrev);
	}
	vector_sort(&list, by_code);
	struct abbrev_table table = { .abbrevs = arena_copy(&dwarf->arena, list.items,
							    list.count * sizeof abbrev) };
	table.count = table.abbrevs ? list.count : 0;
	dwarf->arena.failed |= list.failed;
	vector_deinit(&list);
	return table;
}

struct cursor die_cursor(const struct dwarf_unit *unit, uint64_t offset)
{
	struct bytes up_to_end = bytes_clip(unit->dwarf->sections[DEBUG_INFO], 0, unit->end);
	return cursor_at(up_to_end, offset, unit->dwarf->big_endian);
}

const struct abbrev *die_begin(const struct dwarf_unit *unit, struct cursor *c)
{
	uint64_t code = cursor_uleb(c);
	if (code == 0)
		return NULL;
	// Compilers number them from 1 without gaps.
	if (code <= unit->abbrev_count && unit->abbrevs[code - 1].code == code)
		return &unit->abbrevs[code - 1];
	const struct abbrev *found = NULL;
	if (unit->abbrev_count > 0)
		found = bsearch(&(struct abbrev){ .code = code }, unit->abbrevs, unit->abbrev_count,
				sizeof *found, by_code);
	if (!found)
		cursor_fail(c);
	return found;
}

void die_skip(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev)
{
	if (!abbrev->size_varies) {
		cursor_skip(c, abbrev->bytes +
				       (size_t)abbrev->addresses * unit->format.address_size +
				       (size_t)abbrev->offsets * unit->format.offset_size);
		return;
	}
	for (size_t i = 0; i < abbrev->field_count; i++)
		form_read(c, abbrev->fields[i].form, unit->format);
}

void die_read(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev,
	      struct die *die)
{
	*die = (struct die){ .abbrev = abbrev };
	for (size_t i = 0; i < abbrev->field_count; i++) {
		const struct abbrev_field *field = &abbrev->fields[i];
		struct attribute *attribute = &die->attributes[field->attribute];
		*attribute = form_read(c, field->form, unit->format);
		if (field->form == DW_FORM_implicit_const)
			attribute->value = (uint64_t)field->constant;
	}
}

bool die_read_at(const struct dwarf_unit *unit, uint64_t offset, struct die *die)
{
	struct cursor c = die_cursor(unit, offset);
	const struct abbrev *abbrev = die_begin(unit, &c);
	if (!abbrev)
		return false;
	// Any number of entries may refer to one that holds a long string, or an endless one.
	if (dwarf_is_spent(unit->dwarf))
		c = cursor_part(&c, min_u64(cursor_left(&c), FREE_ENTRY_SIZE));
	size_t end = c.size;
	die_read(unit, &c, abbrev, die);
	uint64_t size = c.pos - offset;
	if (c.failed)
		size += strnlen((const char *)c.data + c.pos, end - c.pos);
	if (size > FREE_ENTRY_SIZE)
		dwarf_spend(unit->dwarf, size);
	return !c.failed;
}
