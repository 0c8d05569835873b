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
		new_offers += db_change(
			db, "INSERT INTO symbol_offers VALUES ($1, $2) ON CONFLICT DO NOTHING",
			sql_bytes(bytes_of_string(link)), sql_int(file));
	if (new_offers > 0)
		links_outdate_users(db, file);
}

static void visit_every_user(struct db *db, int64_t file, user_visitor *visitor, void *context)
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
		visitor(db, column_int(&rows, 0), context);
}

// A module can have chosen this .dwp only if no other has one of its units, or if it has as large a
// share of them as one that the module chose.
static void visit_choosers(struct db *db, int64_t dwp, user_visitor *visitor, void *context)
{
	struct rows rows = db_query(
		db,
		"WITH units AS MATERIALIZED (SELECT link, NOT EXISTS (SELECT 1 FROM symbol_offers "
		"other"
		"  JOIN symbol_files ON number = other.file WHERE other.link = own.link"
		"  AND other.file <> $1 AND form = 'dwp') AS is_sole"
		"  FROM symbol_offers own WHERE file = $1)"
		" SELECT number, module FROM symbol_files WHERE module IN (SELECT module FROM units"
		"  JOIN symbol_needs USING (link) JOIN symbol_files ON number = file GROUP BY "
		"module"
		"  HAVING count(*) FILTER (WHERE is_sole) > 0"
		"  OR count(DISTINCT link) >= (SELECT dwp_share FROM modules WHERE number = "
		"module))",
		sql_int(dwp));
	while (rows_next(&rows)) {
		visitor(db, column_int(&rows, 1), context);
		visit_every_user(db, column_int(&rows, 0), visitor, context);
	}
}

void links_visit_users(struct db *db, int64_t file, user_visitor *visitor, void *context)
{
	if (db_int(db, "SELECT form = 'dwp' FROM symbol_files WHERE number = $1", sql_int(file)))
		visit_choosers(db, file, visitor, context);
	else
		visit_every_user(db, file, visitor, context);
}

static void outdate(struct db *db, int64_t module, void *unused)
{
	(void)unused;
	module_outdate(db, module);
}

void links_outdate_users(struct db *db, int64_t file)
{
	links_visit_users(db, file, outdate, NULL);
}

struct search {
	struct db *db;
	struct arena *arena;
	struct interner links; // in the order that they are followed
	struct interner seen;  // files' numbers
	VECTOR(struct symbol_file) found;

	struct interner dwps;	 // the numbers of those that offer any of the links
	VECTOR(uint32_t) shares; // how many, in the same order
};

// Returns whether the file is new to the search.
static bool visit(struct search *s, int64_t file)
{
	if (!intern_u64_is_new(&s->seen, (uint64_t)file))
		return false;
	struct rows rows =
		db_query(s->db, "SELECT link FROM symbol_needs WHERE file = $1 ORDER BY link",
			 sql_int(file));
	while (rows_next(&rows))
		intern(&s->links, column_bytes(&rows, 0));
	return true;
}

static void take(struct search *s, int64_t file)
{
	if (s->found.count == MAX_LINKED_FILES || !visit(s, file))
		return;
	struct rows row = db_query(
		s->db, "SELECT " SYMBOL_FILE_COLUMNS " FROM symbol_files f WHERE number = $1",
		sql_int(file));
	if (rows_next(&row))
		vector_push(&s->found, symbol_file_from(&row, s->arena));
}

static struct rows offerers(struct search *s, struct bytes link, bool are_dwps)
{
	return db_query(s->db,
			"SELECT file FROM symbol_offers JOIN symbol_files ON number = file"
			" WHERE link = $1 AND (form = 'dwp') = ($2 = 1) ORDER BY file",
			sql_bytes(link), sql_int(are_dwps));
}

// NULL for want of memory.
static uint32_t *share_of(struct search *s, int64_t dwp)
{
	uint32_t number = intern_u64(&s->dwps, (uint64_t)dwp);
	if (number == s->shares.count)
		vector_push(&s->shares, 0);
	return number < s->shares.count ? &s->shares.items[number] : NULL;
}

static void follow(struct search *s, struct bytes link)
{
	link.data = arena_copy(s->arena, link.data, link.size); // visits move the interner's pool
	if (!link.data)
		return;
	for (struct rows rows = offerers(s, link, false); rows_next(&rows);)
		take(s, column_int(&rows, 0));
	uint32_t *share;
	for (struct rows rows = offerers(s, link, true); rows_next(&rows);)
		if ((share = share_of(s, column_int(&rows, 0))))
			++*share;
}

// Returns the share of those that it chose, or 0 if there are none. A .dwp needs nothing in turn.
static uint32_t choose_dwps(struct search *s, struct bytes link)
{
	uint32_t largest = 0, *share;
	for (struct rows rows = offerers(s, link, true); rows_next(&rows);)
		if ((share = share_of(s, column_int(&rows, 0))) && *share > largest)
			largest = *share;
	for (struct rows rows = offerers(s, link, true); rows_next(&rows);)
		if ((share = share_of(s, column_int(&rows, 0))) && *share == largest)
			take(s, column_int(&rows, 0));
	return largest;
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
	module->dwp_share = 0;
	for (uint32_t i = 0; s.shares.count > 0 && i < interned_count(&s.links); i++) {
		uint32_t share = choose_dwps(&s, interned(&s.links, i));
		if (share > 0 && (module->dwp_share == 0 || share < module->dwp_share))
			module->dwp_share = share;
	}

	module->linked = arena_copy(arena, s.found.items, s.found.count * sizeof *s.found.items);
	module->linked_count = module->linked ? s.found.count : 0;
	if (s.links.failed || s.seen.failed || s.found.failed || s.dwps.failed || s.shares.failed ||
	    arena->failed) {
		struct error err;
		error_no_memory(&err);
		db_fail(db, &err);
	}
	interner_deinit(&s.links);
	interner_deinit(&s.seen);
	vector_deinit(&s.found);
	interner_deinit(&s.dwps);
	vector_deinit(&s.shares);
}
