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
	static const uint8_t standard[] = {
		[0x03] = AT_NAME,
		[0x10] = AT_LINES, // DW_AT_stmt_list
		[0x11] = AT_LOW_PC,	    [0x12] = AT_HIGH_PC,
		[0x1b] = AT_DIRECTORY, // DW_AT_comp_dir
		[0x31] = AT_ORIGIN,    // DW_AT_abstract_origin
		[0x3b] = AT_DECLARED_LINE,
		[0x47] = AT_ORIGIN, // DW_AT_specification
		[0x55] = AT_RANGES,	    [0x58] = AT_CALL_FILE,
		[0x59] = AT_CALL_LINE,	    [0x6e] = AT_LINKAGE_NAME,
		[0x72] = AT_STRINGS_BASE,   // DW_AT_str_offsets_base
		[0x73] = AT_ADDRESSES_BASE, // DW_AT_addr_base
		[0x74] = AT_RANGES_BASE,    // DW_AT_rnglists_base
		[0x76] = AT_SPLIT_FILE,	    // DW_AT_dwo_name
		[0x7f] = AT_IGNORED,
	};
	if (name < COUNT_OF(standard))
		return standard[name];
	// Their forerunners, from MIPS and GNU.
	// clang-format off
	switch (name) {
	case 0x2007: return AT_LINKAGE_NAME;
	case 0x2130: return AT_SPLIT_FILE;
	case 0x2131: return AT_SPLIT_ID;
	case 0x2132: return AT_RANGES_BASE;
	case 0x2133: return AT_ADDRESSES_BASE;
	default:     return AT_IGNORED;
	}
	// clang-format on
}

// A C library has a million bytes of abbreviations, so sizes are looked up and not worked out.
struct abbrev_reader {
	struct cursor c;
	struct dwarf_format format;
	uint8_t sizes[DW_FORM_addrx4 + 1]; // of the standard forms
};

// Returns false at the end of a table, and at damage.
static bool read_abbrev(struct abbrev_reader *r, struct abbrev *abbrev,
			struct abbrev_field fields[MAX_FIELDS])
{
	struct cursor *c = &r->c;
	uint64_t code = cursor_uleb(c);
	if (code == 0)
		return false;
	enum die_role role = role_of(cursor_uleb(c));
	bool has_children = cursor_u8(c);
	unsigned kept = 0, varying = 0, gap = 0, fixed_size = 0, attributes = 0;
	for (unsigned count = 0;; count++) {
		uint64_t name = cursor_uleb(c), form = cursor_uleb(c);
		if ((name | form) == 0)
			break;
		if (count == MAX_FIELDS || form > UINT16_MAX)
			return false;
		unsigned size =
			form < COUNT_OF(r->sizes) ? r->sizes[form] : form_size(form, r->format);
		enum die_attribute attribute = attribute_of(name);
		fields[kept] = (struct abbrev_field){
			(uint16_t)gap, (uint16_t)form, (uint8_t)size, attribute,
			form == DW_FORM_implicit_const ? cursor_sleb(c) : 0
		};
		// A field that is ignored and of a fixed size only widens the gap before the next
		// one. There are no branches here, as they could not be predicted.
		bool varies = size == SIZE_VARIES, is_kept = varies | (attribute != AT_IGNORED);
		attributes |= 1u << attribute;
		kept += is_kept;
		varying = varies ? kept : varying;
		gap = is_kept ? 0 : gap + size;
		fixed_size = varies ? 0 : fixed_size + size;
	}
	*abbrev = (struct abbrev){
		.code = code,
		.fields = fields,
		.field_count = (uint8_t)kept,
		.varying_count = (uint8_t)varying,
		.last_gap = (uint16_t)gap,
		.fixed_size = (uint16_t)fixed_size,
		.role = role,
		.has_children = has_children,
		.has_code = attributes & (1u << AT_LOW_PC | 1u << AT_RANGES),
	};
	return !c->failed;
}

struct abbrev_census abbrev_census(struct bytes section)
{
	struct abbrev_census census = { 0 };
	struct abbrev_field fields[MAX_FIELDS];
	struct abbrev abbrev;
	struct abbrev_reader r = { .c = cursor_over(section, false) }; // sizes do not matter here
	while (cursor_more(&r.c)) {
		if (!read_abbrev(&r, &abbrev, fields))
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

struct abbrev_table abbrev_table_read(struct dwarf *dwarf, uint64_t offset,
				      struct dwarf_format format)
{
	VECTOR(struct abbrev) list = { 0 };
	struct abbrev_reader r = { .c = dwarf_cursor(dwarf, DEBUG_ABBREV, offset),
				   .format = format };
	for (unsigned form = 0; form < COUNT_OF(r.sizes); form++)
		r.sizes[form] = (uint8_t)form_size(form, format);
	struct abbrev abbrev;
	struct abbrev_field fields[MAX_FIELDS];
	bool is_sorted = true;
	for (size_t start = r.c.pos; read_abbrev(&r, &abbrev, fields); start = r.c.pos) {
		size_t size = abbrev.field_count * sizeof *fields;
		if (!dwarf_spend(dwarf, sizeof abbrev + size + (r.c.pos - start)) ||
		    !(abbrev.fields = arena_copy(&dwarf->arena, fields, size)))
			break;
		is_sorted &= list.count == 0 || vector_last(&list)->code < abbrev.code;
		vector_push(&list, abbrev);
	}
	if (!is_sorted)
		vector_sort(&list, by_code);
	struct abbrev_table table = { .abbrevs = arena_copy(&dwarf->arena, list.items,
							    list.count * sizeof abbrev) };
	table.count = table.abbrevs ? list.count : 0;
	dwarf->arena.failed |= list.failed;
	vector_deinit(&list);
	return table;
}

const struct abbrev *abbrev_search(const struct dwarf_unit *unit, uint64_t code)
{
	if (unit->abbrev_count == 0)
		return NULL;
	return bsearch(&(struct abbrev){ .code = code }, unit->abbrevs, unit->abbrev_count,
		       sizeof *unit->abbrevs, by_code);
}

void die_skip_varying(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev)
{
	size_t fixed = 0;
	for (size_t i = 0; i < abbrev->varying_count; i++) {
		const struct abbrev_field *field = &abbrev->fields[i];
		fixed += field->gap;
		if (field->size != SIZE_VARIES) {
			fixed += field->size;
			continue;
		}
		cursor_skip(c, fixed);
		fixed = 0;
		if (field->form == DW_FORM_exprloc)
			cursor_skip(c, cursor_uleb(c));
		else if (field->form == DW_FORM_string)
			cursor_string(c);
		else
			form_read(c, field->form, unit->format);
	}
}

void die_read(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev,
	      struct die *die)
{
	static const struct die blank;
	*die = blank;
	die->abbrev = abbrev;
	for (size_t i = 0; i < abbrev->field_count; i++) {
		const struct abbrev_field *field = &abbrev->fields[i];
		cursor_skip(c, field->gap);
		die->attributes[field->attribute] =
			field->size == SIZE_VARIES
				? form_read(c, field->form, unit->format)
				: (struct attribute){ field->form,
						      form_read_fixed(c, field->size) +
							      (uint64_t)field->constant };
	}
	cursor_skip(c, abbrev->last_gap);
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
