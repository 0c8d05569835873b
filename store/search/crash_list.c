#include "store/search/crash_list.h"

#include "store/search/filter.h"
#include "store/search/ids.h"
#include "store/search/pattern.h"

#define MAX_COUNTED 100000
#define MIN_PREFIX 4

static bool add_crash(void *context, const struct hit *hit)
{
	struct crash_list *list = context;
	struct page *page = &list->page;
	page->total_is_lower_bound = page->total == MAX_COUNTED;
	page->total += !page->total_is_lower_bound;
	if (page->cursor && hit->crash >= page->cursor)
		return true;
	if (page->count < page->limit)
		list->crashes[page->count++].number = hit->crash;
	else
		page->next = list->crashes[page->count - 1].number;
	return !(page->next && page->total_is_lower_bound);
}

// Its reporter was given an id all the same, and that may be all that a ticket holds.
static void look_among_dropped(struct db *db, struct crash_list *list)
{
	const struct query *query = list->query;
	const struct clause *only = query->clauses;
	if (query->count != 1 || only->is_negated ||
	    (only->field->kind != FIELD_TEXT && only->field->kind != FIELD_ID))
		return;
	if (crash_read_dropped(db, id_prefix_in(only->pattern, 32).text, query->arena,
			       list->crashes))
		list->page.total = (int64_t)++list->page.count;
}

void crash_list_read(struct db *db, void *context)
{
	struct crash_list *list = context;
	struct arena *arena = list->query->arena;
	list->crashes = db_array(db, arena, list->page.limit, sizeof *list->crashes);
	if (!list->crashes)
		return;
	struct filter filter;
	filter_init(&filter, db, list->query);
	filter_scan_kept(&filter, add_crash, list);
	filter_deinit(&filter);
	size_t found = list->page.count;
	list->page.count = 0;
	for (size_t i = 0; i < found; i++)
		list->page.count += crash_read(db, list->crashes[i].number, arena,
					       &list->crashes[list->page.count]);
	if (list->page.total == 0)
		look_among_dropped(db, list);
}

struct resolution {
	const char *text;
	struct bytes folded;
	struct uuid *id;
};

static void resolve(struct db *db, void *context)
{
	struct resolution *r = context;
	struct id_prefix prefix = id_prefix_in(r->folded, MIN_PREFIX);
	if (uuid_parse(bytes_of_string(prefix.text), r->id) &&
	    db_int(db,
		   "SELECT 1 FROM crashes WHERE id = $1 UNION ALL"
		   " SELECT 1 FROM dropped_crashes WHERE id = $1",
		   sql_text(prefix.text)))
		return;
	struct bitset crashes = { 0 };
	ids_find(db, r->folded, MIN_PREFIX, &crashes);
	int64_t count = 0, crash = 0;
	for (size_t word = 0; word < crashes.word_count; word++) {
		count += __builtin_popcountll(crashes.words[word]);
		if (crashes.words[word])
			crash = 64 * (int64_t)word + __builtin_ctzll(crashes.words[word]);
	}
	bitset_deinit(&crashes);
	struct rows row = db_query(db, "SELECT id FROM crashes WHERE number = $1", sql_int(crash));
	if (count == 1 && rows_next(&row) && uuid_parse(column_bytes(&row, 0), r->id))
		return;
	struct error err;
	if (count > 1)
		error_set(&err, ERR_CONFLICT,
			  "%d crashes fit the id %s; a search for it lists them", (int)count,
			  prefix.text);
	else if (*prefix.text)
		error_set(&err, ERR_NOT_FOUND, "no crash has the id %s", prefix.text);
	else
		error_set(&err, ERR_NOT_FOUND,
			  "no crash has the id '%.100s'; an id is a UUID, or its first %d digits "
			  "or more",
			  r->text, MIN_PREFIX);
	db_fail(db, &err);
}

bool crash_resolve_id(struct store *store, const char *text, struct uuid *id, struct error *err)
{
	struct buffer folded = { 0 };
	append_folded(&folded, bytes_of_string(text));
	struct resolution resolution = { text, buffer_bytes(&folded), id };
	bool ok = folded.failed ? error_no_memory(err)
				: catalog_read(store->catalog, resolve, &resolution, err);
	buffer_deinit(&folded);
	return ok;
}
