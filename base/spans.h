// Ranges that may overlap, and the one way to settle which of them owns each point.
#pragma once

#include "base/vector.h"

struct span {
	uint32_t start, end;
	uint32_t value;
	uint32_t rank;
};

typedef VECTOR(struct span) span_list;

// Sorts the spans and cuts them until none overlap. Each point goes to the highest rank that covers
// it, then to the later start, then to the lower value. Neighbours that agree are joined.
void spans_flatten(span_list *spans);

// The one of these sorted and disjoint spans that holds the offset, or NULL.
struct span *span_at(const span_list *spans, uint32_t offset);
