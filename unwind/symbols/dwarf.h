// A file's DWARF, opened far enough to know its units. Once open and linked it is read-only, apart
// from the atomic budget, so any number of threads may read units at once. It borrows the file's
// bytes, and must stay where it was opened.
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
	DEBUG_CU_INDEX,
	DWARF_SECTION_COUNT,
};

// How a unit or a line program encodes its values.
struct dwarf_format {
	uint8_t version, address_size, offset_size;
};

// With split DWARF, a binary keeps only a skeleton of each unit, with its lines and addresses. The
// entries are in a split unit with the same id, in a .dwo or a .dwp.
struct dwarf_unit {
	struct dwarf *dwarf;
	struct dwarf_format format;
	uint64_t start, first_die, end; // offsets in .debug_info
	uint64_t references_base;	// where DW_FORM_ref_addr counts from: 0, except in a .dwp
	const struct abbrev *abbrevs;	// sorted by code
	size_t abbrev_count;

	// Each of these runs from where the unit's indexes or offsets count to its section's end.
	struct bytes string_offsets, addresses, range_lists;
	uint64_t ranges_base; // of the table of lists; before DWARF 5, of a split unit's lists

	// From the root entry.
	bool describes_code, has_lines, is_skeleton;
	const char *directory;
	uint64_t lines_offset, base_address;

	uint64_t split_id;
	const char *split_file;		// as a skeleton names it; may be NULL
	const struct dwarf_unit *split; // a skeleton's other half, once linked
};

struct dwarf {
	struct bytes sections[DWARF_SECTION_COUNT];
	bool big_endian, is_split, is_generated;
	struct code_range code;
	uint8_t mode_bit;
	const struct dwarf *supplement;	 // dwz's common file, or NULL
	VECTOR(struct dwarf_unit) units; // in order of offset

	// Any number of entries may point at one long list, so such reads are paid for.
	_Atomic int64_t budget;
	struct dwarf *payer; // itself, until it is linked to a module's

	struct {
		unsigned sections; // a bit for each that cannot be decompressed
		bool is_cut_short, has_wrong_lengths;
		size_t units;
	} damage;
	struct arena arena;
	void *inflated[DWARF_SECTION_COUNT]; // heap blocks, of the sections that were compressed
};

// Whether it has both entries and lines, as a module's own DWARF does.
bool has_dwarf(const struct object *object);

// Damage gives fewer units. Returns false only for want of memory. Close it either way.
// `supplement` may be NULL, and must outlive it.
bool dwarf_open(struct dwarf *dwarf, const struct object *object, const struct dwarf *supplement,
		struct code_range code, unsigned threads);
void dwarf_close(struct dwarf *dwarf);

// Inflates just one section, into the arena. It is empty if absent or damaged.
struct bytes dwarf_section_of(const struct object *object, enum dwarf_section which,
			      struct arena *arena);

static inline bool dwarf_is_damaged(const struct dwarf *dwarf)
{
	return dwarf->damage.sections || dwarf->damage.is_cut_short ||
	       dwarf->damage.has_wrong_lengths || dwarf->damage.units;
}

// Tells of what opening came across. Each warning starts with `prefix`.
void dwarf_warn_of_damage(const struct dwarf *dwarf, const char *prefix, struct warnings *warnings);

// The unit whose entries include this offset of .debug_info, or NULL.
const struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset);

static inline bool dwarf_spend(struct dwarf *dwarf, uint64_t cost)
{
	return atomic_fetch_sub_explicit(&dwarf->payer->budget, (int64_t)cost,
					 memory_order_relaxed) > 0;
}

// From here on, the module pays for reading its companion, and has that one's budget too.
static inline void dwarf_pool_budget(struct dwarf *own, struct dwarf *companion)
{
	own->budget += companion->budget > 0 ? companion->budget : 0;
	companion->payer = own;
}

static inline bool dwarf_is_spent(const struct dwarf *dwarf)
{
	return dwarf->payer->budget <= 0;
}

// Like code_span. For MIPS16 and microMIPS, some addresses have the bit that picks the instruction
// set and some do not.
static inline bool dwarf_span(const struct dwarf *dwarf, uint64_t start, uint64_t end,
			      struct span *span)
{
	uint64_t mask = ~(uint64_t)dwarf->mode_bit;
	return code_span(&dwarf->code, start & mask, end & mask, span);
}

// Like source_path, but paid for, as many paths may share one long part. NULL if it is spent.
const char *dwarf_path(struct dwarf *dwarf, struct arena *arena, const char *const *parts,
		       size_t count);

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
