#include "unwind/symbols/dwarf.h"

#include "base/parallel.h"
#include "unwind/include/engine.h"
#include "unwind/symbols/dwarf_die.h"
#include "unwind/symbols/dwarf_package.h"
#include "unwind/symbols/source_path.h"

#define BUDGET_PER_BYTE 32

enum unit_type {
	DW_UT_type = 2,
	DW_UT_skeleton = 4,
	DW_UT_split_compile,
	DW_UT_split_type
};

// In an ordinary file, and in a .dwo or .dwp. What those lack here comes from the skeleton's file.
static const char *const section_names[DWARF_SECTION_COUNT][2] = {
	[DEBUG_INFO] = { ".debug_info", ".debug_info.dwo" },
	[DEBUG_STR] = { ".debug_str", ".debug_str.dwo" },
	[DEBUG_LINE] = { ".debug_line" },
	[DEBUG_RANGES] = { ".debug_ranges" },
	[DEBUG_RNGLISTS] = { ".debug_rnglists", ".debug_rnglists.dwo" },
	[DEBUG_ABBREV] = { ".debug_abbrev", ".debug_abbrev.dwo" },
	[DEBUG_LINE_STR] = { ".debug_line_str" },
	[DEBUG_STR_OFFSETS] = { ".debug_str_offsets", ".debug_str_offsets.dwo" },
	[DEBUG_ADDR] = { ".debug_addr" },
	[DEBUG_CU_INDEX] = { NULL, ".debug_cu_index" },
};

struct loader {
	struct dwarf *dwarf;
	const struct object *object;
	struct error errors[DWARF_SECTION_COUNT];
};

// Many units of one format may share a table of abbreviations.
struct abbrev_cache {
	struct interner keys;
	VECTOR(struct abbrev_table) tables; // in the same order
};

bool has_dwarf(const struct object *object)
{
	return object_section(object, ".debug_info") && object_section(object, ".debug_line");
}

static bool is_split(const struct object *object)
{
	return object->end == 0 && object_section(object, ".debug_info.dwo");
}

// In a .dwo, each type unit may have a section to itself. The compilation unit's comes last.
static const struct section *find_section(const struct object *object, enum dwarf_section which)
{
	const char *name = section_names[which][is_split(object)];
	for (size_t i = object->section_count; name && i-- > 0;)
		if (object->sections[i].stored.size && strcmp(object->sections[i].name, name) == 0)
			return &object->sections[i];
	return NULL;
}

struct bytes dwarf_section_of(const struct object *object, enum dwarf_section which,
			      struct arena *arena)
{
	const struct section *section = find_section(object, which);
	struct bytes contents = { 0 };
	if (section)
		section_contents(object, section, arena, &contents, &(struct error){ 0 });
	return contents;
}

static void load_section(void *context, size_t which, unsigned worker)
{
	(void)worker;
	struct loader *loader = context;
	const struct section *section = find_section(loader->object, which);
	struct bytes contents = { 0 };
	// The entries take longest by far, so only they get help.
	if (section)
		section_load(loader->object, section, &loader->dwarf->inflated[which], &contents,
			     &loader->errors[which]);
	loader->dwarf->sections[which] =
		which == DEBUG_STR || which == DEBUG_LINE_STR ? string_table(contents) : contents;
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
		unit->split_id = cursor_u64(c);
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
	struct dwarf_format format = unit->format;
	uint64_t key[] = { offset, format.version, format.address_size, format.offset_size };
	uint32_t number = intern(&cache->keys, (struct bytes){ (const uint8_t *)key, sizeof key });
	if (number == cache->tables.count)
		vector_push(&cache->tables, abbrev_table_read(unit->dwarf, offset, format));
	if (number >= cache->tables.count)
		return false;
	unit->abbrevs = cache->tables.items[number].abbrevs;
	unit->abbrev_count = cache->tables.items[number].count;
	return true;
}

static void attach_tables(struct dwarf_unit *unit, const struct die *root)
{
	const struct bytes *sections = unit->dwarf->sections;
	unit->string_offsets =
		bytes_from(sections[DEBUG_STR_OFFSETS], root->attributes[AT_STRINGS_BASE].value);
	unit->addresses =
		bytes_from(sections[DEBUG_ADDR], root->attributes[AT_ADDRESSES_BASE].value);
	unit->range_lists = sections[unit->format.version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
	unit->ranges_base = root->attributes[AT_RANGES_BASE].value;
}

// A split unit states no bases. Its tables follow their headers, which came with DWARF 5.
static void attach_split_tables(struct dwarf_unit *unit, const struct package_entry *entry)
{
	const struct bytes *sections = unit->dwarf->sections;
	unsigned length_size = unit->format.offset_size == 8 ? 12 : 4;
	unsigned strings_header = unit->format.version >= 5 ? length_size + 4 : 0;
	unit->string_offsets = bytes_from(sections[DEBUG_STR_OFFSETS],
					  (uint64_t)entry->string_offsets + strings_header);
	unit->range_lists = bytes_from(sections[DEBUG_RNGLISTS], entry->range_lists);
	unit->ranges_base = length_size + 8;
	unit->references_base = entry->info;
}

static bool read_root(struct dwarf_unit *unit, const struct package_entry *entry)
{
	struct die root;
	if (!die_read_at(unit, unit->first_die, &root))
		return false;
	// The tables come first, since the root's own strings and addresses may be in them.
	if (unit->dwarf->is_split)
		attach_split_tables(unit, entry);
	else
		attach_tables(unit, &root);
	unit->base_address = attribute_address(unit, root.attributes[AT_LOW_PC]);
	unit->directory = attribute_string(unit, root.attributes[AT_DIRECTORY]) ?: "";
	unit->has_lines = die_has(&root, AT_LINES);
	unit->lines_offset = root.attributes[AT_LINES].value;
	// What dwz puts in partial units has no code, and is reached by reference.
	unit->describes_code = root.abbrev->role == ROLE_CODE_UNIT ||
			       (root.abbrev->role == ROLE_PARTIAL_UNIT && root.abbrev->has_code);
	if (die_has(&root, AT_SPLIT_ID))
		unit->split_id = root.attributes[AT_SPLIT_ID].value;
	// One with no lines or addresses stands for a precompiled module, which holds only types.
	unit->is_skeleton =
		!unit->dwarf->is_split && die_has(&root, AT_SPLIT_FILE) && unit->has_lines;
	unit->split_file = attribute_string(unit, root.attributes[AT_SPLIT_FILE]);
	return true;
}

// Steps over a unit, and returns whether its length and header make sense.
static bool skip_unit(const struct dwarf *dwarf, struct cursor *c)
{
	struct dwarf_unit unit = { 0 };
	struct cursor body = cursor_part(c, dwarf_read_length(c, &unit.format));
	uint64_t abbrevs_offset;
	return read_unit_header(&unit, &body, &abbrevs_offset) &&
	       abbrevs_offset < dwarf->sections[DEBUG_ABBREV].size;
}

// Only its length leads from a unit to the next. Where that is damaged, two headers in a row, or
// one that reaches just to the end, are taken for the way back in.
static bool starts_units(const struct dwarf *dwarf, struct cursor c)
{
	return skip_unit(dwarf, &c) && (!cursor_more(&c) || skip_unit(dwarf, &c));
}

static size_t distance_to_next_unit(const struct dwarf *dwarf, struct cursor c, uint64_t limit)
{
	size_t distance = 0;
	for (; distance < limit && cursor_more(&c) && !starts_units(dwarf, c); distance++)
		cursor_skip(&c, 1);
	return distance;
}

static void add_unit(struct dwarf *dwarf, struct cursor *c, const struct package_entry *entry,
		     struct abbrev_cache *cache)
{
	struct dwarf_unit unit = { .dwarf = dwarf, .start = c->pos };
	struct cursor whole = *c;
	uint64_t length = dwarf_read_length(c, &unit.format), abbrevs_offset;
	if (length == 0)
		return; // padding
	if (!starts_units(dwarf, whole)) {
		// Where it is the next header that makes no sense, this length may still be too
		// large.
		size_t found = distance_to_next_unit(
			dwarf, *c, skip_unit(dwarf, &whole) ? length : UINT64_MAX);
		dwarf->damage.is_cut_short |= length > found && found == cursor_left(c);
		dwarf->damage.has_wrong_lengths |= length != found && found < cursor_left(c);
		length = found;
	}
	struct cursor body = cursor_part(c, length);
	if (read_unit_header(&unit, &body, &abbrevs_offset) &&
	    attach_abbrevs(&unit, abbrevs_offset + entry->abbrevs, cache) &&
	    read_root(&unit, entry))
		vector_push(&dwarf->units, unit);
	else
		dwarf->damage.units++;
}

static void add_packaged_units(struct dwarf *dwarf, struct abbrev_cache *cache)
{
	package_entry_list entries = { 0 };
	if (!package_read(dwarf->sections[DEBUG_CU_INDEX], dwarf->big_endian, &entries))
		dwarf->damage.units++;
	uint64_t taken = 0; // units must not overlap
	vector_each(entry, &entries) {
		struct bytes up_to_end = bytes_clip(dwarf->sections[DEBUG_INFO], 0,
						    (uint64_t)entry->info + entry->info_size);
		struct cursor c = cursor_at(up_to_end, entry->info, dwarf->big_endian);
		if (entry->info < taken || !cursor_more(&c)) {
			dwarf->damage.units++;
			continue;
		}
		while (cursor_more(&c))
			add_unit(dwarf, &c, entry, cache);
		taken = up_to_end.size;
	}
	dwarf->units.failed |= entries.failed;
	vector_deinit(&entries);
}

static bool list_units(struct dwarf *dwarf)
{
	struct abbrev_cache cache = { 0 };
	if (dwarf->sections[DEBUG_CU_INDEX].size > 0)
		add_packaged_units(dwarf, &cache);
	else
		for (struct cursor c = dwarf_cursor(dwarf, DEBUG_INFO, 0); cursor_more(&c);)
			add_unit(dwarf, &c, &(struct package_entry){ 0 }, &cache);
	bool ok = !cache.keys.failed && !cache.tables.failed;
	interner_deinit(&cache.keys);
	vector_deinit(&cache.tables);
	return ok && !dwarf->units.failed && !dwarf->arena.failed;
}

bool dwarf_open(struct dwarf *dwarf, const struct object *object, const struct dwarf *supplement,
		struct code_range code, unsigned threads)
{
	*dwarf = (struct dwarf){
		.big_endian = object->big_endian,
		.is_generated = object->is_generated,
		.is_split = is_split(object),
		.code = code,
		.mode_bit = object->arch ? object->arch->mode_bit : 0,
		.supplement = supplement,
		.budget = is_split(object) ? 16 * KIB : MIB, // there may be thousands of those
		.payer = dwarf,
	};
	struct loader loader = { .dwarf = dwarf, .object = object };
	parallel_for(DWARF_SECTION_COUNT, threads, load_section, &loader);
	for (unsigned i = 0; i < DWARF_SECTION_COUNT; i++) {
		if (loader.errors[i].code == ERR_NO_MEMORY)
			return false;
		dwarf->damage.sections |= (unsigned)(loader.errors[i].code != ERR_NONE) << i;
		dwarf->budget += (int64_t)(BUDGET_PER_BYTE * dwarf->sections[i].size);
	}
	return list_units(dwarf);
}

void dwarf_close(struct dwarf *dwarf)
{
	vector_deinit(&dwarf->units);
	arena_deinit(&dwarf->arena);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		free(dwarf->inflated[i]);
		dwarf->inflated[i] = NULL;
	}
}

void dwarf_warn_of_damage(const struct dwarf *dwarf, const char *prefix, struct warnings *warnings)
{
	for (unsigned i = 0; i < DWARF_SECTION_COUNT; i++)
		if (dwarf->damage.sections >> i & 1)
			warn(warnings, "%s%s cannot be decompressed", prefix,
			     section_names[i][dwarf->is_split]);
	const char *info = section_names[DEBUG_INFO][dwarf->is_split];
	if (dwarf->damage.is_cut_short)
		warn(warnings, "%s%s is cut short", prefix, info);
	if (dwarf->damage.has_wrong_lengths)
		warn(warnings, "%s%s has units whose length is damaged", prefix, info);
	if (dwarf->damage.units)
		warn(warnings, "%s%s has unreadable units (%zu), which were passed over", prefix,
		     info, dwarf->damage.units);
}

static int offset_against_unit(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct dwarf_unit *unit = item;
	return (offset >= unit->end) - (offset < unit->first_die);
}

const struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset)
{
	if (dwarf->units.count == 0)
		return NULL;
	return bsearch(&offset, dwarf->units.items, dwarf->units.count, sizeof *dwarf->units.items,
		       offset_against_unit);
}

const char *dwarf_path(struct dwarf *dwarf, struct arena *arena, const char *const *parts,
		       size_t count)
{
	uint64_t cost = 0;
	for (size_t i = 0; i < count; i++)
		cost += strnlen(parts[i], UNSPOOL_MAX_NAME_SIZE);
	return dwarf_spend(dwarf, cost) ? source_path(arena, parts, count) : NULL;
}
