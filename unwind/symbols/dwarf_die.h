// Debugging information entries (DIEs), and the abbreviations that give their shapes. Most entries
// describe types and variables, which a backtrace has no use for, so an abbreviation is digested
// once into what it takes to step over them. Safe from any thread, except abbrev_table_read.
#pragma once

#include "unwind/symbols/dwarf_form.h"

// What a tag means here.
enum die_role {
	ROLE_NONE,
	ROLE_CODE_UNIT,
	ROLE_PARTIAL_UNIT,
	ROLE_NAMESPACE,
	ROLE_TYPE, // one that can hold functions
	ROLE_FUNCTION,
	ROLE_INLINED_CALL,
};

// The attributes that are kept.
enum die_attribute {
	AT_IGNORED,
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_ORIGIN, // the entry that this one completes: an abstract origin or a specification
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_DECLARED_LINE,
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_LINES,
	AT_DIRECTORY,
	AT_SPLIT_FILE,
	AT_SPLIT_ID,
	AT_STRINGS_BASE,
	AT_ADDRESSES_BASE,
	AT_RANGES_BASE,
	AT_COUNT,
};

// A field that is kept, or that must be read to find its end. The others are only gaps.
struct abbrev_field {
	uint16_t gap; // bytes to step over first
	uint16_t form;
	uint8_t size; // or SIZE_VARIES
	uint8_t attribute;
	int64_t constant; // for DW_FORM_implicit_const
};

// It holds for units of one format.
struct abbrev {
	uint64_t code;
	const struct abbrev_field *fields;
	uint8_t field_count;
	uint8_t varying_count; // how many of those it takes to get past the last whose size varies
	uint16_t last_gap;     // after the last field
	uint16_t fixed_size;   // of all that follows the last whose size varies
	uint8_t role;
	bool has_children : 1, has_code : 1;
};

struct abbrev_table {
	const struct abbrev *abbrevs;
	size_t count;
};

struct die {
	const struct abbrev *abbrev;
	struct attribute attributes[AT_COUNT];
};

// Reads as much as is sound, into the DWARF's arena.
struct abbrev_table abbrev_table_read(struct dwarf *dwarf, uint64_t offset,
				      struct dwarf_format format);

// The kinds of entry that any of a file's abbreviations are for.
struct abbrev_census {
	bool has_functions, has_inlined_calls, names_split_files;
};

struct abbrev_census abbrev_census(struct bytes section);

// A cursor at an offset of .debug_info that ends where the unit does.
static inline struct cursor die_cursor(const struct dwarf_unit *unit, uint64_t offset)
{
	struct bytes up_to_end = bytes_clip(unit->dwarf->sections[DEBUG_INFO], 0, unit->end);
	return cursor_at(up_to_end, offset, unit->dwarf->big_endian);
}

// The slow halves of the next two.
const struct abbrev *abbrev_search(const struct dwarf_unit *unit, uint64_t code);
void die_skip_varying(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev);

// Starts on the next entry. Returns NULL at the end of a list of children, and on failure.
static inline const struct abbrev *die_begin(const struct dwarf_unit *unit, struct cursor *c)
{
	uint64_t code = cursor_uleb(c);
	// Compilers number them from 1 without gaps.
	if (code - 1 < unit->abbrev_count && unit->abbrevs[code - 1].code == code)
		return &unit->abbrevs[code - 1];
	const struct abbrev *found = code ? abbrev_search(unit, code) : NULL;
	if (code && !found)
		cursor_fail(c);
	return found;
}

// One of these two finishes it.
static inline void die_skip(const struct dwarf_unit *unit, struct cursor *c,
			    const struct abbrev *abbrev)
{
	if (abbrev->varying_count > 0)
		die_skip_varying(unit, c, abbrev);
	cursor_skip(c, abbrev->fixed_size);
}

void die_read(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev,
	      struct die *die);

bool die_read_at(const struct dwarf_unit *unit, uint64_t offset, struct die *die);

static inline bool die_has(const struct die *die, enum die_attribute attribute)
{
	return die->attributes[attribute].form != 0;
}
