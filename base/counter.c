#include "base/counter.h"

#include "base/shortage.h"

#include <stdlib.h>

void counter_deinit(struct counter *counter)
{
	free(counter->slots);
	*counter = (struct counter){ 0 };
}

void counter_clear(struct counter *counter)
{
	if (counter->slots)
		memset(counter->slots, 0, counter->slot_count * sizeof *counter->slots);
	counter->key_count = 0;
}

bool counter_grow(struct counter *counter)
{
	struct counter grown = *counter;
	grown.slot_count = max_u64(2 * counter->slot_count, 4);
	grown.slots = shortage_watch(calloc(grown.slot_count, sizeof *grown.slots));
	if (!grown.slots) {
		counter->failed = true;
		return false;
	}
	counter_each(item, counter)
		*counter_slot(&grown, item->key) = *item;
	free(counter->slots);
	*counter = grown;
	return true;
}
