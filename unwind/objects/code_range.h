// Where a module's code lies. Everything compiled from a module is keyed by 32-bit offsets from its
// base, and this is the one gate between a file's addresses and those.
#pragma once

#include "base/spans.h"
#include "unwind/objects/object.h"

struct code_range {
	uint64_t base, start, end;
};

struct code_range code_range_of(const struct object *object);

// Sets a span's bounds from a pair of addresses. Refuses an empty range, and one that starts
// outside the code: linkers leave the tables of discarded functions at 0, 1 or -1.
static inline bool code_span(const struct code_range *code, uint64_t start, uint64_t end,
			     struct span *span)
{
	if (start < code->start || start >= code->end || end <= start)
		return false;
	span->start = (uint32_t)(start - code->base);
	span->end = (uint32_t)(min_u64(end, code->end) - code->base);
	return true;
}
