#include "unwind/symbols/dwarf.h"

#include "base/parallel.h"
#include "unwind/symbols/dwarf_die.h"

#define BUDGET_PER_BYTE 32

enum unit_type {
	DW_UT_type = 2,
	DW_UT_skeleton = 4,
	DW_UT_split_compile,
	DW_UT_split_type
};

static const char *const section_names[DWARF_SECTION_COUNT] = {
	[DEBUG_INFO] = ".debug_info",	      [DEBUG_STR] = ".debug_str",
	[DEBUG_LINE] = ".debug_line",	      [DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_ADDR] = ".debug_addr",
};

struct loader {
	struct dwarf *dwarf;
	const struct object *object;
	struct error errors[DWARF_SECTION_COUNT];
};

// Many units may share one table of abbreviations.
struct abbrev_cache {
	struct interner offsets;
	VECTOR(struct abbrev_table) tables; // in the same order
};

bool has_dwarf(const struct object *object)
{
	return object_section(object, section_names[DEBUG_INFO]) &&
	       object_section(object, section_names[DEBUG_LINE]);
}

static void load_section(void *context, size_t which, unsigned worker)
{
	(void)worker;
	struct loader *loader = context;
	struct bytes *contents = &loader->dwarf->sections[which];
	const struct section *section = object_section(loader->object, section_names[which]);
	if (section)
		section_contents(loader->object, section, &loader->dwarf->inflated[which], contents,
				 &loader->errors[which]);
	if (which == DEBUG_STR || which == DEBUG_LINE_STR)
		*contents = string_table(*contents);
}

static bool read_unit_header(struct dwarf_unit *unit, struct cursor *c, uint64_t *abbrevs_offset)
{
	struct dwarf_format *format = &unit->format;
	unsigned version = cursor_u16(c), type = 0;
	if (version >= 5) {
		type = cursor_u8(c);
		format->address_size = cursor_u8(c);
	}
	*abbrevs_offset = cursor_uint(c, format->offset_size);
	if (version < 5)
		format->address_size = cursor_u8(c);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		cursor_skip(c, 8);
	if (type == DW_UT_type || type == DW_UT_split_type)
		cursor_skip(c, 8 + format->offset_size);
	format->version = (uint8_t)version;
	unit->first_die = c->pos;
	unit->end = c->size;
	return !c->failed && version >= 2 && version <= 5 &&
	       (format->address_size == 4 || format->address_size == 8);
}

static bool attach_abbrevs(struct dwarf_unit *unit, uint64_t offset, struct abbrev_cache *cache)
{
	uint32_t number = intern_u64(&cache->offsets, offset);
	if (number == cache->tables.count)
		vector_push(&cache->tables, abbrev_table_read(unit->dwarf, offset));
	if (number >= cache->tables.count)
		return false;
	unit->abbrevs = cache->tables.items[number].abbrevs;
	unit->abbrev_count = cache->tables.items[number].count;
	return true;
}

static bool read_root(struct dwarf_unit *unit, struct warnings *warnings)
{
	struct die root;
	if (!die_read_at(unit, unit->first_die, &root))
		return false;
	// The bases come first, since the root's own strings and addresses may depend on them.
	unit->strings_base = root.attributes[AT_STRINGS_BASE].value;
	unit->addresses_base = root.attributes[AT_ADDRESSES_BASE].value;
	unit->ranges_base = root.attributes[AT_RANGES_BASE].value;
	unit->base_address = attribute_address(unit, root.attributes[AT_LOW_PC]);
	unit->directory = attribute_string(unit, root.attributes[AT_DIRECTORY]) ?: "";
	unit->has_lines = die_has(&root, AT_LINES);
	unit->lines_offset = root.attributes[AT_LINES].value;
	unit->describes_code = root.abbrev->role == ROLE_CODE_UNIT;
	if (die_has(&root, AT_SPLIT_FILE))
		warn(warnings, "its inlined calls are in .dwo files, which are not read, so a line "
			       "may be that of an inlined function");
	return true;
}

static bool list_units(struct dwarf *dwarf, struct warnings *warnings)
{
	struct abbrev_cache cache = { 0 };
	struct cursor c = dwarf_cursor(dwarf, DEBUG_INFO, 0);
	size_t unreadable = 0;
	while (cursor_more(&c)) {
		struct dwarf_unit unit = { .dwarf = dwarf, .start = c.pos };
		uint64_t length = dwarf_read_length(&c, &unit.format), abbrevs_offset;
		if (length > cursor_left(&c))
			warn(warnings, ".debug_info is cut short");
		struct cursor body = cursor_part(&c, min_u64(length, cursor_left(&c)));
		if (length == 0)
			continue; // padding
		if (read_unit_header(&unit, &body, &abbrevs_offset) &&
		    attach_abbrevs(&unit, abbrevs_offset, &cache) && read_root(&unit, warnings))
			vector_push(&dwarf->units, unit);
		else
			unreadable++;
	}
	if (unreadable)
		warn(warnings, ".debug_info has unreadable units (%zu), which were passed over",
		     unreadable);
	bool ok = !cache.offsets.failed && !cache.tables.failed;
	interner_deinit(&cache.offsets);
	vector_deinit(&cache.tables);
	return ok && !dwarf->units.failed && !dwarf->arena.failed;
}

bool dwarf_open(struct dwarf *dwarf, const struct object *object, struct code_range code,
		unsigned threads, struct warnings *warnings)
{
	*dwarf = (struct dwarf){ .big_endian = object->big_endian, .code = code, .budget = MIB };
	struct loader loader = { .dwarf = dwarf, .object = object };
	parallel_for(DWARF_SECTION_COUNT, threads, load_section, &loader);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		if (loader.errors[i].code == ERR_NO_MEMORY)
			return false;
		if (loader.errors[i].code != ERR_NONE)
			warn(warnings, "%s", loader.errors[i].message);
		dwarf->budget += (int64_t)(BUDGET_PER_BYTE * dwarf->sections[i].size);
	}
	if (object_section(object, ".gnu_debugaltlink") || object_section(object, ".debug_sup"))
		warn(warnings, "some of its names are in a dwz common file, which is not read");
	return list_units(dwarf, warnings);
}

void dwarf_close(struct dwarf *dwarf)
{
	vector_deinit(&dwarf->units);
	arena_deinit(&dwarf->arena);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		arena_deinit(&dwarf->inflated[i]);
}

static int offset_against_unit(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct dwarf_unit *unit = item;
	return (offset >= unit->end) - (offset < unit->first_die);
}

const struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset)
{
	return bsearch(&offset, dwarf->units.items, dwarf->units.count, sizeof *dwarf->units.items,
		       offset_against_unit);
}
