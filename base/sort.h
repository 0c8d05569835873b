// Sorting by a 32-bit key, in a few passes whatever the count, and in one if nothing has to move.
// Safe from any thread.
#pragma once

#include "base/vector.h"

// Equal keys stay in order. Returns false for want of memory, and then leaves the items unsorted.
bool sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);

// These remember that in the vector's `failed`. The field, or else the item, is a uint32_t.
#define vector_sort_by(v, field)                                                 \
	((v)->failed |= !sort_by_key((v)->items, (v)->count, sizeof *(v)->items, \
				     _Generic((v)->items->field, uint32_t        \
					      : offsetof(__typeof__(*(v)->items), field))))
#define vector_sort_numbers(v) \
	((v)->failed |= !sort_by_key((v)->items, (v)->count, sizeof *(v)->items, 0))
