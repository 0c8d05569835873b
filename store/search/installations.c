#include "store/search/installations.h"

void installations_thin(struct installations *set)
{
	struct counter all = set->seen;
	set->seen = (struct counter){ .failed = all.failed };
	set->mask = set->mask << 1 | 1;
	counter_each(item, &all)
		if (!(item->key & set->mask))
			counter_add(&set->seen, item->key, 1);
	counter_deinit(&all);
}
