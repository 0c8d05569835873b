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
	AT_IGNORED,
};

struct abbrev_field {
	uint16_t form;
	uint8_t attribute;
	int64_t constant; // for DW_FORM_implicit_const
};

struct abbrev {
	uint64_t code;
	const struct abbrev_field *fields;
	uint16_t field_count;
	uint8_t role;
	bool has_children, has_code;
	// Unless the size varies, an entry takes this many bytes, addresses and offsets.
	bool size_varies;
	uint16_t bytes, addresses, offsets;
};

struct abbrev_table {
	const struct abbrev *abbrevs;
	size_t count;
};

struct die {
	const struct abbrev *abbrev;
	struct attribute attributes[AT_IGNORED + 1];
};

// Reads as much as is sound, into the DWARF's arena.
struct abbrev_table abbrev_table_read(struct dwarf *dwarf, uint64_t offset);

// The kinds of entry that any of a file's abbreviations are for.
struct abbrev_census {
	bool has_functions, has_inlined_calls, names_split_files;
};

struct abbrev_census abbrev_census(struct bytes section);

// A cursor at an offset of .debug_info that ends where the unit does.
struct cursor die_cursor(const struct dwarf_unit *unit, uint64_t offset);

// Starts on the next entry. Returns NULL at the end of a list of children, and on failure.
const struct abbrev *die_begin(const struct dwarf_unit *unit, struct cursor *c);
// One of these two finishes it.
void die_skip(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev);
void die_read(const struct dwarf_unit *unit, struct cursor *c, const struct abbrev *abbrev,
	      struct die *die);

bool die_read_at(const struct dwarf_unit *unit, uint64_t offset, struct die *die);

static inline bool die_has(const struct die *die, enum die_attribute attribute)
{
	return die->attributes[attribute].form != 0;
}
