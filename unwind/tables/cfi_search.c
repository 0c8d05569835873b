#include "unwind/tables/cfi_search.h"

#define ENTRY_ALIGNMENT 4
#define SHORTEST_FDE 6 // after its length
#define LONGEST_FDE MIB
#define SHORTEST_CIE 13
#define HOLE_SAMPLE 256

bool cfi_is_likely_cie(const struct table_bytes *bytes, enum rule_source source, uint64_t offset,
		       unsigned word_size)
{
	// Tables of small numbers often read as a CIE, but with factors of zero.
	struct cie cie;
	return cfi_read_cie(bytes, source, offset, word_size, &cie) && cie.code_factor >= 1 &&
	       cie.code_factor <= 4 && cie.data_factor != 0 && cie.data_factor >= -8 &&
	       cie.data_factor <= 8;
}

// An image from a snapshot has zeros for the pages that were not saved. They would run as no-ops,
// and stretch the last row before them over the rest of the function.
static bool runs_into_a_hole(const struct table_bytes *bytes, size_t start, size_t end)
{
	static const uint8_t zeros[HOLE_SAMPLE];
	uint64_t into_page = (bytes->address + end - 1) % SMALLEST_PAGE;
	return into_page < end - 1 - start &&
	       bytes_equal(bytes_clip(bytes->contents, end - 1 - into_page, sizeof zeros),
			   (struct bytes){ zeros, sizeof zeros });
}

// Nearly every other word fails this, which is what makes the search quick.
static bool may_start_fde(const struct table_bytes *bytes, size_t offset)
{
	struct cursor c = cursor_at(bytes->contents, offset, bytes->big_endian);
	uint32_t length = cursor_u32(&c);
	if (length == UINT32_MAX) // the true length follows
		return cursor_u64(&c) <= LONGEST_FDE;
	if (length < SHORTEST_FDE || length > LONGEST_FDE)
		return false;
	size_t id_offset = c.pos;
	uint32_t distance = cursor_u32(&c);
	return distance > SHORTEST_CIE && distance <= id_offset;
}

bool cfi_search_fde(const struct table_bytes *bytes, unsigned word_size, size_t *offset,
		    struct cfi_entry *fde)
{
	for (size_t at = *offset; at < bytes->contents.size;
	     at += ENTRY_ALIGNMENT - (bytes->address + at) % ENTRY_ALIGNMENT) {
		if (!may_start_fde(bytes, at))
			continue;
		struct cursor c = cursor_at(bytes->contents, at, bytes->big_endian);
		*fde = cfi_read_entry(&c, SOURCE_EH_FRAME);
		if (!fde->body.failed && fde->cie_offset < at &&
		    cfi_is_likely_cie(bytes, SOURCE_EH_FRAME, fde->cie_offset, word_size) &&
		    !runs_into_a_hole(bytes, at, c.pos)) {
			*offset = at;
			return true;
		}
	}
	return false;
}
