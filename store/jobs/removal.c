#include "store/jobs/removal.h"

#include "base/log.h"
#include "store/blobs/blobs.h"
#include "store/jobs/index.h"
#include "store/symbol_links.h"
#include "store/symbol_use.h"

// Few enough that crashes which share the commit are not kept waiting.
#define STEP 64
// A module's files go in one step. Between two, it would be indexed again from those that were
// left, and its reports would lose their names for good.
#define LONGEST_STEP (STEP + MAX_MODULE_FILES)

struct match {
	int64_t file, module;
	int rank;
};

struct deletion {
	const struct symbol_filter *filter;
	struct arena *arena;
	VECTOR(struct match) matches;

	size_t start, end; // of this step's matches
	struct {
		struct listed_file listed;
		const char *index; // of its module, if that went with it
	} deleted[LONGEST_STEP];
	size_t deleted_count;
};

static int by_rank(const void *left, const void *right)
{
	const struct match *a = left, *b = right;
	return COMPARE(a->rank, b->rank) ?: COMPARE(b->module, a->module) ?: COMPARE(b->file, a->file);
}

// For the same reason, a module goes before those that it links to, and companions go last.
static void find_matches(struct db *db, void *context)
{
	struct deletion *d = context;
	d->matches.count = 0;
	for (struct rows rows = symbols_matching(db, d->filter); rows_next(&rows);) {
		struct match match = { .file = column_int(&rows, 0),
				       .module = column_int(&rows, 1) };
		match.rank = (int)db_int(
			db,
			"SELECT 2 * is_companion + (SELECT count(*) FROM (SELECT 1 FROM "
			"symbol_files f"
			" JOIN symbol_offers offer ON offer.file = f.number"
			" JOIN symbol_needs USING (link) WHERE module = $1 LIMIT 1) AS users)"
			" FROM modules WHERE number = $1",
			sql_int(match.module));
		vector_push(&d->matches, match);
	}
	vector_sort(&d->matches, by_rank);
}

static size_t end_of_step(const struct deletion *d)
{
	const struct match *matches = d->matches.items;
	size_t end = min_u64(d->start + STEP, d->matches.count),
	       limit = min_u64(d->start + LONGEST_STEP, d->matches.count);
	while (end < limit && matches[end].module == matches[end - 1].module)
		end++;
	return end;
}

static void take_step(struct db *db, void *context)
{
	struct deletion *d = context;
	d->deleted_count = 0;
	for (size_t i = d->start; i < d->end; i++) {
		int64_t number = d->matches.items[i].file;
		struct listed_file *listed = &d->deleted[d->deleted_count].listed;
		if (!listed_file_read(db, number, d->arena, listed) ||
		    label_remove(db, number, d->filter->label))
			continue;
		links_outdate_users(db, number);
		blob_disown(db, listed->file.blob_key);
		d->deleted[d->deleted_count++].index =
			symbol_file_delete(db, &listed->file, d->arena);
	}
}

static void finish_step(struct store *store, const struct deletion *d)
{
	for (size_t i = 0; i < d->deleted_count; i++) {
		blob_discard(store, d->deleted[i].listed.file.blob_key);
		index_retire(store, d->deleted[i].index, NULL);
	}
	if (d->deleted_count > 0)
		lane_expect_job(store, LANE_INDEX, 0);
}

static bool delete_matches(struct store *store, struct deletion *d, struct removal *removal,
			   struct error *err)
{
	for (; d->start < d->matches.count; d->start = d->end) {
		d->end = end_of_step(d);
		if (!catalog_write(store->catalog, take_step, d, err))
			return false;
		finish_step(store, d);
		for (size_t i = 0; i < d->deleted_count; i++)
			vector_push(&removal->deleted, d->deleted[i].listed);
		removal->kept += d->end - d->start - d->deleted_count;
	}
	return !removal->deleted.failed || error_no_memory(err);
}

bool symbols_delete(struct store *store, const struct symbol_filter *filter, struct arena *arena,
		    struct removal *removal, struct error *err)
{
	struct deletion d = { .filter = filter, .arena = arena };
	bool ok = catalog_read(store->catalog, find_matches, &d, err) &&
		  (!d.matches.failed || error_no_memory(err)) &&
		  delete_matches(store, &d, removal, err);
	vector_deinit(&d.matches);
	return ok;
}

struct expiry {
	struct deletion deletion;
	int64_t time, module;
};

// Chosen and deleted in one transaction, so that no use or pin can come between.
static void expire_module(struct db *db, void *context)
{
	struct expiry *expiry = context;
	struct deletion *d = &expiry->deletion;
	bool is_saved;
	expiry->module = module_next_unused(db, expiry->time, &is_saved);
	d->matches.count = 0;
	struct rows rows =
		db_query(db, "SELECT number FROM symbol_files WHERE module = $1 LIMIT $2",
			 sql_int(is_saved ? 0 : expiry->module), sql_int(LONGEST_STEP));
	while (rows_next(&rows))
		vector_push(&d->matches, (struct match){ .file = column_int(&rows, 0) });
	d->end = d->matches.count;
	take_step(db, d);
}

bool symbols_expire_next(struct store *store, int64_t time, bool *has_more, struct error *err)
{
	struct arena arena = { 0 };
	struct expiry expiry = {
		.deletion = { .filter = &(struct symbol_filter){ 0 }, .arena = &arena },
		.time = time,
	};
	struct deletion *d = &expiry.deletion;
	bool ok = catalog_write(store->catalog, expire_module, &expiry, err);
	if (ok)
		finish_step(store, d);
	for (size_t i = 0; ok && i < d->deleted_count; i++)
		log_info("%s (SHA-256 %s) has expired unused", d->deleted[i].listed.file.name,
			 d->deleted[i].listed.file.sha256);
	*has_more = expiry.module != 0;
	vector_deinit(&d->matches);
	arena_deinit(&arena);
	return ok;
}
