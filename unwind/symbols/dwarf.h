// A file's DWARF, opened far enough to know its units. Once open it is read-only, apart from the
// atomic budget, so any number of threads may read units at once. It borrows the file's bytes.
#pragma once

#include "base/interner.h"
#include "base/warnings.h"
#include "unwind/objects/code_range.h"

#include <stdatomic.h>

enum dwarf_section {
	DEBUG_INFO, // the largest comes first, to start inflating soonest
	DEBUG_STR,
	DEBUG_LINE,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_ABBREV,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DWARF_SECTION_COUNT,
};

// How a unit or a line program encodes its values.
struct dwarf_format {
	uint8_t version, address_size, offset_size;
};

struct dwarf_unit {
	struct dwarf *dwarf;
	struct dwarf_format format;
	uint64_t start, first_die, end; // offsets in .debug_info
	const struct abbrev *abbrevs;	// sorted by code
	size_t abbrev_count;

	// From the root entry.
	bool describes_code, has_lines;
	const char *directory;
	uint64_t lines_offset, base_address;
	uint64_t strings_base, addresses_base, ranges_base;
};

struct dwarf {
	struct bytes sections[DWARF_SECTION_COUNT];
	bool big_endian;
	struct code_range code;
	VECTOR(struct dwarf_unit) units; // in order of offset
	// Any number of entries may point at one long list, so such reads are paid for.
	_Atomic int64_t budget;
	struct arena arena, inflated[DWARF_SECTION_COUNT];
};

bool has_dwarf(const struct object *object);

// Damage gives warnings and fewer units. Returns false only for want of memory. Close it either
// way.
bool dwarf_open(struct dwarf *dwarf, const struct object *object, struct code_range code,
		unsigned threads, struct warnings *warnings);
void dwarf_close(struct dwarf *dwarf);

// The unit whose entries include this offset of .debug_info, or NULL.
const struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset);

static inline bool dwarf_spend(struct dwarf *dwarf, uint64_t cost)
{
	return atomic_fetch_sub_explicit(&dwarf->budget, (int64_t)cost, memory_order_relaxed) > 0;
}

static inline struct cursor dwarf_cursor(const struct dwarf *dwarf, enum dwarf_section section,
					 uint64_t offset)
{
	return cursor_at(dwarf->sections[section], offset, dwarf->big_endian);
}

// Reads the length that starts a unit or a line program, which also sets the size of its offsets.
static inline uint64_t dwarf_read_length(struct cursor *c, struct dwarf_format *format)
{
	uint64_t length = cursor_u32(c);
	format->offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor_u64(c) : length;
}
