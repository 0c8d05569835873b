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

struct list_query {
	struct arena *arena;
	struct unstored *items;
	size_t count;
};

static void read_totals(struct db *db, void *context)
{
	struct list_query *query = context;
	size_t room = (size_t)db_int(db, "SELECT count(*) FROM unstored_items");
	query->items = db_array(db, query->arena, room, sizeof *query->items);
	struct rows rows = db_query(db, "SELECT kind, total FROM unstored_items ORDER BY kind");
	while (query->count < room && rows_next(&rows))
		query->items[query->count++] =
			(struct unstored){ column_copy_text(&rows, 0, query->arena),
					   column_int(&rows, 1) };
}

bool unstored_list(struct store *store, struct arena *arena, struct unstored **items, size_t *count,
		   struct error *err)
{
	struct list_query query = { .arena = arena };
	bool ok = catalog_read(store->catalog, read_totals, &query, err);
	*items = query.items;
	*count = query.count;
	return ok;
}
