#include "store/groups.h"

void group_find(struct db *db, struct group *group)
{
	*group = (struct group){ .product = group->product, .signature = group->signature };
	struct rows row = db_query(db,
				   "SELECT number, kept, size FROM crash_groups"
				   " WHERE product = $1 AND signature = $2",
				   sql_text(group->product), sql_text(group->signature));
	while (rows_next(&row)) {
		group->number = column_int(&row, 0);
		group->kept = column_int(&row, 1);
		group->size = column_int(&row, 2);
	}
}

void group_add(struct db *db, struct group *group, int64_t kept, int64_t dropped, int64_t size,
	       int64_t crashed_at)
{
	if (!group->number)
		group->number = db_int(
			db,
			"INSERT INTO crash_groups (product, signature, first_seen, last_seen)"
			" VALUES ($1, $2, $3, $3) RETURNING number",
			sql_text(group->product), sql_text(group->signature), sql_int(crashed_at));
	db_run(db,
	       "UPDATE crash_groups SET kept = kept + $2, dropped = dropped + $3, size = size + $4,"
	       " first_seen = CASE WHEN first_seen < $5 THEN first_seen ELSE $5 END,"
	       " last_seen = CASE WHEN last_seen > $5 THEN last_seen ELSE $5 END WHERE number = $1",
	       sql_int(group->number), sql_int(kept), sql_int(dropped), sql_int(size),
	       sql_int(crashed_at));
}

// The dropped can be known to be like the rest only if those were of one bug, and went one way.
static void hand_over(struct db *db, int64_t number, int64_t successor)
{
	struct rows row = db_query(db,
				   "SELECT dropped, first_seen, last_seen FROM crash_groups"
				   " WHERE number = $1 AND dropped > 0 AND heir = $2"
				   " AND signature NOT IN ($3, $4)",
				   sql_int(number), sql_int(successor), sql_text(GROUP_OVERFLOW),
				   sql_text(GROUP_UNREADABLE));
	if (!rows_next(&row))
		return;
	int64_t dropped = column_int(&row, 0), first = column_int(&row, 1),
		last = column_int(&row, 2);
	struct group heir = { .number = successor };
	group_add(db, &heir, 0, dropped, 0, first);
	group_add(db, &heir, 0, 0, 0, last);
	db_run(db, "UPDATE dropped_crashes SET group_number = $2 WHERE group_number = $1",
	       sql_int(number), sql_int(successor));
	db_run(db, "UPDATE crash_groups SET dropped = 0 WHERE number = $1", sql_int(number));
}

void group_remove(struct db *db, int64_t number, int64_t size, int64_t successor)
{
	if (!number)
		return;
	bool moves = successor && successor != number;
	if (moves)
		db_run(db,
		       "UPDATE crash_groups SET heir = CASE WHEN heir <> $2 THEN 0 ELSE $2 END"
		       " WHERE number = $1",
		       sql_int(number), sql_int(successor));
	if (db_int(db,
		   "UPDATE crash_groups SET kept = kept - 1, size = size - $2"
		   " WHERE number = $1 RETURNING kept",
		   sql_int(number), sql_int(size)) > 0)
		return;
	if (moves)
		hand_over(db, number, successor);
	db_run(db, "DELETE FROM crash_groups WHERE number = $1 AND dropped = 0", sql_int(number));
}

struct list_query {
	struct page *page;
	struct arena *arena;
	struct group *groups;
};

static void read_page(struct db *db, void *context)
{
	struct list_query *query = context;
	struct page *page = query->page;
	page->total = db_int(db, "SELECT count(*) FROM crash_groups");
	query->groups = db_array(db, query->arena, page->limit, sizeof *query->groups);
	struct rows rows = db_query(
		db,
		"SELECT product, signature, kept, dropped, first_seen, last_seen FROM crash_groups"
		" ORDER BY kept + dropped DESC, number LIMIT $1 OFFSET $2",
		sql_int((int64_t)page->limit + 1), sql_int(page->cursor));
	while (page->count < page->limit && rows_next(&rows))
		query->groups[page->count++] = (struct group){
			.product = column_copy_text(&rows, 0, query->arena),
			.signature = column_copy_text(&rows, 1, query->arena),
			.kept = column_int(&rows, 2),
			.dropped = column_int(&rows, 3),
			.first_seen = column_int(&rows, 4),
			.last_seen = column_int(&rows, 5),
		};
	if (rows_next(&rows))
		page->next = page->cursor + (int64_t)page->count;
}

bool groups_list(struct store *store, struct page *page, struct arena *arena, struct group **groups,
		 struct error *err)
{
	struct list_query query = { .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_page, &query, err);
	*groups = query.groups;
	return ok;
}
