#include "store/symbol_list.h"

#include "store/string_pack.h"
#include "store/symbol_use.h"

void label_add(struct db *db, int64_t file, struct label label)
{
	db_run(db, "INSERT INTO symbol_labels VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
	       sql_int(file), sql_text(label.product ?: ""), sql_text(label.version ?: ""));
	module_note_use(
		db, db_int(db, "SELECT module FROM symbol_files WHERE number = $1", sql_int(file)));
}

bool label_remove(struct db *db, int64_t file, struct label label)
{
	db_run(db,
	       "DELETE FROM symbol_labels WHERE file = $1 AND product = coalesce($2, product)"
	       " AND version = coalesce($3, version)",
	       sql_int(file), sql_text(label.product), sql_text(label.version));
	return db_int(db, "SELECT 1 FROM symbol_labels WHERE file = $1 LIMIT 1", sql_int(file));
}

// A library that every build ships gains a label with each.
#define MAX_LISTED_LABELS 100

static struct bytes read_labels(struct db *db, int64_t file, struct arena *arena)
{
	struct buffer pack = { 0 };
	struct rows rows = db_query(db,
				    "SELECT product, version FROM symbol_labels WHERE file = $1"
				    " AND (product <> '' OR version <> '')"
				    " ORDER BY product, version LIMIT $2",
				    sql_int(file), sql_int(MAX_LISTED_LABELS));
	while (rows_next(&rows)) {
		pack_string(&pack, column_text(&rows, 0) ?: "");
		pack_string(&pack, column_text(&rows, 1) ?: "");
	}
	return pack_keep(&pack, arena);
}

static struct symbol_file namesake_with_lines(struct db *db, int64_t file, struct arena *arena)
{
	struct rows row =
		db_query(db,
			 "SELECT " SYMBOL_FILE_COLUMNS " FROM symbol_files own"
			 " JOIN symbol_keys name ON name.module = own.module"
			 " JOIN symbol_keys other ON other.symbol_key = name.symbol_key"
			 " JOIN symbol_files f ON f.module = other.module"
			 " WHERE own.number = $1 AND substr(name.symbol_key, 1, length($2)) = $2"
			 " AND f.debug_id <> own.debug_id AND f.arch = own.arch"
			 " AND f.has_lines = 1 ORDER BY f.number DESC LIMIT 1",
			 sql_int(file), sql_bytes(bytes_of_string("name:")));
	return rows_next(&row) ? symbol_file_from(&row, arena) : (struct symbol_file){ 0 };
}

bool listed_file_read(struct db *db, int64_t number, struct arena *arena, struct listed_file *out)
{
	struct rows row =
		db_query(db,
			 "SELECT " SYMBOL_FILE_COLUMNS ", is_companion, contents, warnings,"
			 " is_pinned, last_used, (SELECT age FROM symbol_expiry)"
			 " FROM symbol_files f JOIN modules ON modules.number = module"
			 " WHERE f.number = $1",
			 sql_int(number));
	if (!rows_next(&row))
		return false;
	*out = (struct listed_file){
		.file = symbol_file_from(&row, arena),
		.is_companion = column_int(&row, SYMBOL_FILE_COLUMN_COUNT),
		.contents = (unsigned)column_int(&row, SYMBOL_FILE_COLUMN_COUNT + 1),
		.warnings = column_copy_bytes(&row, SYMBOL_FILE_COLUMN_COUNT + 2, arena),
		.is_pinned = column_int(&row, SYMBOL_FILE_COLUMN_COUNT + 3),
		.last_used = column_int(&row, SYMBOL_FILE_COLUMN_COUNT + 4),
		.can_expire = column_int(&row, SYMBOL_FILE_COLUMN_COUNT + 5) > 0,
		.labels = read_labels(db, number, arena),
		.serves_others =
			db_int(db,
			       "SELECT 1 FROM symbol_offers offer JOIN symbol_needs USING (link)"
			       " WHERE offer.file = $1 LIMIT 1",
			       sql_int(number)),
	};
	if (!(out->contents & HAS_LINES))
		out->namesake = namesake_with_lines(db, number, arena);
	return true;
}

#define HAS_ID "(sha256 = lower($1) OR upper(code_id) = upper($1) OR upper(debug_id) = upper($1))"
#define HAS_LABEL                                                                              \
	"(coalesce($2, $3) IS NULL OR EXISTS (SELECT 1 FROM symbol_labels"                     \
	" WHERE file = number AND product = coalesce($2, product) AND version = coalesce($3, " \
	"version)))"
// Not LIKE, in which some characters of the text would have a meaning.
#define HAS_NAME_PART "($5 = '' OR replace(lower(name), lower($5), '') <> lower(name))"

static struct rows matches_below(struct db *db, const struct symbol_filter *filter, int64_t before,
				 int64_t limit)
{
	// Two queries, so that the one with an id can use the indexes.
	return db_query(db,
			filter->id ? "SELECT number, module FROM symbol_files WHERE " HAS_ID
				     " AND " HAS_LABEL " AND " HAS_NAME_PART
				     " AND +number < $4 ORDER BY +number DESC LIMIT $6"
				   : "SELECT number, module FROM symbol_files WHERE " HAS_LABEL
				     " AND " HAS_NAME_PART
				     " AND number < $4 ORDER BY number DESC LIMIT $6",
			sql_text(filter->id), sql_text(filter->label.product),
			sql_text(filter->label.version), sql_int(before),
			sql_text(filter->name_part ?: ""), sql_int(limit));
}

struct rows symbols_matching(struct db *db, const struct symbol_filter *filter)
{
	return matches_below(db, filter, INT64_MAX, INT64_MAX);
}

struct listing {
	const struct symbol_filter *filter;
	struct page *page;
	struct arena *arena;
	struct listed_file *files;
};

static int64_t count_matches(struct db *db, const struct symbol_filter *filter)
{
	if (!filter->id && !filter->label.product && !filter->label.version && !filter->name_part)
		return db_int(db, "SELECT count(*) FROM symbol_files");
	int64_t count = 0;
	for (struct rows rows = symbols_matching(db, filter); rows_next(&rows);)
		count++;
	return count;
}

static void read_page(struct db *db, void *context)
{
	struct listing *listing = context;
	struct page *page = listing->page;
	page->total = count_matches(db, listing->filter);
	listing->files = db_array(db, listing->arena, page->limit, sizeof *listing->files);
	struct rows rows = matches_below(db, listing->filter, page->cursor ?: INT64_MAX,
					 (int64_t)page->limit + 1);
	int64_t last = 0;
	while (page->count < page->limit && rows_next(&rows)) {
		last = column_int(&rows, 0);
		page->count +=
			listed_file_read(db, last, listing->arena, &listing->files[page->count]);
	}
	page->next = page->count == page->limit && rows_next(&rows) ? last : 0;
}

bool symbols_list(struct store *store, const struct symbol_filter *filter, struct page *page,
		  struct arena *arena, struct listed_file **files, struct error *err)
{
	struct listing listing = { .filter = filter, .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_page, &listing, err);
	*files = listing.files;
	return ok;
}
