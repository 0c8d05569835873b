#include "store/unstored.h"

#include <stdlib.h>

struct tally {
	struct change change;
	size_t count;
	struct unstored items[];
};

static void save_tally(struct db *db, void *context)
{
	const struct tally *tally = context;
	for (size_t i = 0; i < tally->count; i++)
		if (tally->items[i].count > 0)
			db_run(db,
			       "INSERT INTO unstored_items VALUES ($1, $2) ON CONFLICT (kind)"
			       " DO UPDATE SET total = unstored_items.total + $2",
			       sql_text(tally->items[i].kind), sql_int(tally->items[i].count));
}

static void free_tally(void *tally, const struct error *err)
{
	(void)err;
	free(tally);
}

void unstored_add(struct store *store, const struct unstored *items, size_t count)
{
	struct tally *tally = malloc(sizeof *tally + count * sizeof *items);
	if (!tally)
		return;
	tally->change =
		(struct change){ .apply = save_tally, .settled = free_tally, .context = tally };
	tally->count = count;
	memcpy(tally->items, items, count * sizeof *items);
	catalog_submit(store->catalog, &tally->change);
}
