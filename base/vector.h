// A typed, growing array on the heap, for one thread. A zeroed vector is empty and ready. As with
// a buffer, a failed push is dropped and remembered in `failed`.
#pragma once

#include "base/bytes.h"

#include <stdlib.h>

#define VECTOR(type)                     \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
		bool failed;             \
	}

// Returns the items in a larger block, or as they were if there is no memory.
void *vector_grow(void *items, size_t *capacity, size_t item_size, bool *failed);

// Yields whether the item was added.
#define vector_push(v, ...)                                                                \
	({                                                                                 \
		__typeof__(*(v)->items) item_ = __VA_ARGS__;                               \
		if ((v)->count == (v)->capacity)                                           \
			(v)->items = vector_grow((v)->items, &(v)->capacity, sizeof item_, \
						 &(v)->failed);                            \
		bool fits_ = (v)->count < (v)->capacity;                                   \
		if (fits_)                                                                 \
			(v)->items[(v)->count++] = item_;                                  \
		fits_;                                                                     \
	})

// The same, for a vector that outlives the work at hand, and so must not remember a failure.
#define vector_offer(v, ...) ((v)->failed = false, vector_push(v, __VA_ARGS__))

#define vector_last(v) (&(v)->items[(v)->count - 1])

#define vector_each(item, v)                               \
	for (__typeof__(*(v)->items) *(item) = (v)->items; \
	     (item) && (item) < (v)->items + (v)->count; (item)++)

#define vector_sort(v, compare) \
	((v)->count > 1 ? qsort((v)->items, (v)->count, sizeof *(v)->items, compare) : (void)0)

#define vector_deinit(v) (free((v)->items), (void)memset(v, 0, sizeof *(v)))
