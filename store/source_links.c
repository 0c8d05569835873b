#include "store/source_links.h"

#include "store/history.h"

struct request {
	struct source_links *links;
	struct arena *arena;
	const char *actor;
};

static void read_all(struct db *db, void *context)
{
	const struct request *request = context;
	struct source_links *links = request->links;
	struct rows rows =
		db_query(db, "SELECT product, prefix, url FROM source_links ORDER BY number");
	for (links->count = 0; links->count < MAX_SOURCE_LINKS && rows_next(&rows); links->count++)
		links->items[links->count] = (struct source_link){
			.product = column_copy_text(&rows, 0, request->arena),
			.prefix = column_copy_text(&rows, 1, request->arena),
			.url = column_copy_text(&rows, 2, request->arena),
		};
}

bool source_links_read(struct store *store, struct arena *arena, struct source_links *links,
		       struct error *err)
{
	struct request request = { .links = links, .arena = arena };
	return catalog_read(store->catalog, read_all, &request, err);
}

static void replace_all(struct db *db, void *context)
{
	const struct request *request = context;
	db_run(db, "DELETE FROM source_links");
	for (size_t i = 0; i < request->links->count; i++) {
		const struct source_link *link = &request->links->items[i];
		db_run(db, "INSERT INTO source_links VALUES ($1, $2, $3, $4)", sql_int((int64_t)i),
		       sql_text(link->product), sql_text(link->prefix), sql_text(link->url));
	}
	history_add(db, &(struct deed){ .actor = request->actor, .action = "set_source_links" });
}

bool source_links_replace(struct store *store, const char *actor, struct source_links *links,
			  struct error *err)
{
	struct request request = { .links = links, .actor = actor };
	return catalog_write(store->catalog, replace_all, &request, err);
}
