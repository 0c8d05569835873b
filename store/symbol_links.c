#include "store/symbol_links.h"

#include "base/interner.h"
#include "store/string_pack.h"

void links_save(struct db *db, int64_t file, const struct description *description)
{
	int64_t new_offers = 0;
	pack_each(link, description->needs)
		db_run(db, "INSERT INTO symbol_needs VALUES ($1, $2) ON CONFLICT DO NOTHING",
		       sql_bytes(bytes_of_string(link)), sql_int(file));
	pack_each(link, description->offers)
		new_offers += db_run(
			db, "INSERT INTO symbol_offers VALUES ($1, $2) ON CONFLICT DO NOTHING",
			sql_bytes(bytes_of_string(link)), sql_int(file));
	if (new_offers > 0)
		links_outdate_users(db, file);
}

void links_outdate_users(struct db *db, int64_t file)
{
	struct rows rows = db_query(
		db,
		"WITH RECURSIVE users (file) AS (SELECT CAST($1 AS BIGINT) UNION"
		"  SELECT need.file FROM users JOIN symbol_offers offer ON offer.file = users.file"
		"  JOIN symbol_needs need ON need.link = offer.link)"
		" SELECT module FROM users JOIN symbol_files ON number = file"
		" EXCEPT SELECT module FROM symbol_files WHERE number = $1",
		sql_int(file));
	while (rows_next(&rows))
		module_outdate(db, column_int(&rows, 0));
}

struct search {
	struct db *db;
	struct arena *arena;
	struct interner links; // in the order that they are followed
	struct interner seen;  // files' numbers
	VECTOR(struct symbol_file) found;
};

// Returns whether the file is new to the search.
static bool visit(struct search *s, int64_t file)
{
	size_t count = interned_count(&s->seen);
	if (intern_u64(&s->seen, (uint64_t)file) < count)
		return false;
	struct rows rows =
		db_query(s->db, "SELECT link FROM symbol_needs WHERE file = $1 ORDER BY link",
			 sql_int(file));
	while (rows_next(&rows))
		intern(&s->links, column_bytes(&rows, 0));
	return true;
}

static void follow(struct search *s, struct bytes link)
{
	link.data = arena_copy(s->arena, link.data, link.size); // visits move the interner's pool
	if (!link.data)
		return;
	struct rows rows = db_query(s->db,
				    "SELECT " SYMBOL_FILE_COLUMNS " FROM symbol_offers"
				    " JOIN symbol_files f ON f.number = file"
				    " WHERE link = $1 ORDER BY f.sha256",
				    sql_bytes(link));
	while (s->found.count < MAX_LINKED_FILES && rows_next(&rows))
		if (visit(s, column_int(&rows, 0)))
			vector_push(&s->found, symbol_file_from(&rows, s->arena));
}

void links_follow(struct db *db, struct module *module, struct bytes more_needs,
		  struct arena *arena)
{
	struct search s = { .db = db, .arena = arena };
	for (size_t i = 0; i < module->file_count; i++)
		visit(&s, module->files[i].number);
	pack_each(link, more_needs)
		intern(&s.links, bytes_of_string(link));
	for (uint32_t i = 0; i < interned_count(&s.links); i++)
		follow(&s, interned(&s.links, i));

	module->linked = arena_copy(arena, s.found.items, s.found.count * sizeof *s.found.items);
	module->linked_count = module->linked ? s.found.count : 0;
	if (s.links.failed || s.seen.failed || s.found.failed || arena->failed) {
		struct error err;
		error_no_memory(&err);
		db_fail(db, &err);
	}
	interner_deinit(&s.links);
	interner_deinit(&s.seen);
	vector_deinit(&s.found);
}
