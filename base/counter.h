// A map from numbers other than 0 to counts, on the heap, for one thread. A zeroed counter is empty
// and ready. As with a buffer, what cannot be added is dropped and remembered in `failed`.
#pragma once

#include "base/bytes.h"

struct counted {
	uint64_t key; // 0 in a free slot
	int64_t count;
};

struct counter {
	struct counted *slots;
	size_t slot_count, key_count;
	bool failed;
};

void counter_deinit(struct counter *counter);
// Empties it, and keeps its room.
void counter_clear(struct counter *counter);
bool counter_grow(struct counter *counter);

// The key's slot, or the free one that it would take. There must be slots.
static inline struct counted *counter_slot(const struct counter *counter, uint64_t key)
{
	for (size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;; at++) {
		struct counted *slot = &counter->slots[at & (counter->slot_count - 1)];
		if (slot->key == key || slot->key == 0)
			return slot;
	}
}

static inline int64_t counter_get(const struct counter *counter, uint64_t key)
{
	return counter->key_count ? counter_slot(counter, key)->count : 0;
}

// The key 0 is ignored.
static inline void counter_add(struct counter *counter, uint64_t key, int64_t count)
{
	if (key == 0 || (counter->key_count >= counter->slot_count / 2 && !counter_grow(counter)))
		return;
	struct counted *slot = counter_slot(counter, key);
	counter->key_count += slot->key == 0;
	slot->key = key;
	slot->count += count;
}

// In no order.
#define counter_each(item, counter)                                                 \
	for (const struct counted *(item) = (counter)->slots;                       \
	     (item) && (item) < (counter)->slots + (counter)->slot_count; (item)++) \
		if ((item)->key)
