#include "base/vector.h"

#include "base/shortage.h"

void *vector_grow(void *items, size_t *capacity, size_t item_size, bool *failed)
{
	size_t larger = *capacity + *capacity / 2 + 16;
	void *moved = *failed ? NULL : shortage_watch(reallocarray(items, larger, item_size));
	if (!moved) {
		*failed = true;
		return items;
	}
	*capacity = larger;
	return moved;
}
