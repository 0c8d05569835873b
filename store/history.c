#include "store/history.h"

#include "store/clock.h"
#include "store/groups.h"

#define ENTRY_COLUMNS "number, happened, actor, action, group_number, crash_id, detail"

// A download is recorded after the file has been opened, by when its crash may have been erased.
void history_add(struct db *db, const struct deed *deed)
{
	db_run(db,
	       "INSERT INTO history (happened, actor, action, group_number, crash_id, detail)"
	       " VALUES ($1, $2, $3, nullif($4, 0), (SELECT id FROM crashes WHERE id = $5), $6)",
	       sql_int(clock_now()), sql_text(deed->actor), sql_text(deed->action),
	       sql_int(deed->group), sql_text(deed->crash_id), sql_text(deed->detail));
}

static void add(struct db *db, void *deed)
{
	history_add(db, deed);
}

bool history_record(struct store *store, const struct deed *deed, struct error *err)
{
	struct deed copy = *deed;
	return catalog_write(store->catalog, add, &copy, err);
}

void history_forget_crash(struct db *db, const char *crash_id)
{
	db_run(db, "UPDATE history SET crash_id = NULL WHERE crash_id = $1", sql_text(crash_id));
}

void history_move(struct db *db, int64_t from_group, int64_t to_group)
{
	db_run(db, "UPDATE history SET group_number = $2 WHERE group_number = $1",
	       sql_int(from_group), sql_int(to_group));
}

struct listing {
	int64_t group;
	struct page *page;
	struct arena *arena;
	struct history_entry *entries;
};

static struct rows select_entries(struct db *db, const struct listing *listing)
{
	struct page *page = listing->page;
	struct value last = sql_int(page->cursor ?: INT64_MAX),
		     limit = sql_int((int64_t)page->limit + 1);
	if (!listing->group) {
		page->total = db_int(db, "SELECT count(*) FROM history");
		return db_query(db,
				"SELECT " ENTRY_COLUMNS " FROM history WHERE number <= $1"
				" ORDER BY number DESC LIMIT $2",
				last, limit);
	}
	struct value head = sql_int(group_require(db, listing->group));
	page->total = db_int(db, "SELECT count(*) FROM history WHERE group_number IN " GROUP_FAMILY,
			     head);
	return db_query(db,
			"SELECT " ENTRY_COLUMNS " FROM history WHERE group_number IN " GROUP_FAMILY
			" AND number <= $2 ORDER BY number DESC LIMIT $3",
			head, last, limit);
}

static void read_page(struct db *db, void *context)
{
	struct listing *listing = context;
	struct page *page = listing->page;
	struct arena *arena = listing->arena;
	listing->entries = db_array(db, arena, page->limit, sizeof *listing->entries);
	struct rows rows = select_entries(db, listing);
	while (page->count < page->limit && rows_next(&rows))
		listing->entries[page->count++] = (struct history_entry){
			.number = column_int(&rows, 0),
			.time = column_int(&rows, 1),
			.deed = {
				.actor = column_copy_text(&rows, 2, arena),
				.action = column_copy_text(&rows, 3, arena),
				.group = column_int(&rows, 4),
				.crash_id = column_copy_text(&rows, 5, arena),
				.detail = column_copy_text(&rows, 6, arena),
			},
		};
	if (rows_next(&rows))
		page->next = column_int(&rows, 0);
}

bool history_list(struct store *store, int64_t group, struct page *page, struct arena *arena,
		  struct history_entry **entries, struct error *err)
{
	struct listing listing = { .group = group, .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_page, &listing, err);
	*entries = listing.entries;
	return ok;
}
