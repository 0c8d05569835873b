#include "store/deletion.h"

#include "store/clock.h"
#include "store/crashes.h"
#include "store/dropped.h"
#include "store/history.h"
#include "store/search/entries.h"
#include "store/search/pattern.h"
#include "store/search/postings.h"
#include "store/string_pack.h"
#include "store/versions.h"

#define PURGE_TRIES 8

static void forget_unused_keys(struct db *db, struct bytes terms)
{
	struct buffer folded = { 0 };
	for (const char *key; (key = pack_next(&terms)); pack_next(&terms)) {
		folded.size = 0;
		append_folded(&folded, bytes_of_string(key));
		if (!postings_have_key(db, buffer_bytes(&folded)))
			db_run(db, "DELETE FROM annotation_keys WHERE name = $1", sql_text(key));
	}
	buffer_deinit(&folded);
}

static bool is_named_by_a_resolution(struct db *db, const char *version)
{
	struct rows rows =
		db_query(db, "SELECT DISTINCT coalesce(fixed_in, fixed_after) FROM crash_groups"
			     " WHERE coalesce(fixed_in, fixed_after) IS NOT NULL");
	while (rows_next(&rows))
		if (versions_share_name(version, column_text(&rows, 0) ?: ""))
			return true;
	return false;
}

// Without its first sighting a hash would be yet to come, and no crash could reopen its group.
static void forget_unused_version(struct db *db, const char *product, const char *version)
{
	if (!db_int(db, "SELECT 1 FROM releases WHERE product = $1 AND version = $2",
		    sql_text(product), sql_text(version)) &&
	    !is_named_by_a_resolution(db, version))
		db_run(db, "DELETE FROM versions WHERE product = $1 AND version = $2",
		       sql_text(product), sql_text(version));
}

bool crash_delete(struct db *db, int64_t crash, struct erasure *erasure)
{
	struct rows row = db_query(db, "SELECT id, product, version FROM crashes WHERE number = $1",
				   sql_int(crash));
	if (!rows_next(&row))
		return false;
	struct arena arena = { 0 };
	history_forget_crash(db, column_text(&row, 0));
	const char *product = column_copy_text(&row, 1, &arena);
	const char *version = column_copy_text(&row, 2, &arena);
	struct bytes terms = entry_terms(db, crash);
	terms.data = arena_copy(&arena, terms.data, terms.size);
	// One that has yet to be made may serve other crashes too.
	db_run(db, "DELETE FROM fetches WHERE crash = $1 AND expires <> $2", sql_int(crash),
	       sql_int(NEVER));
	crash_erase(db, crash, erasure);
	if (terms.data)
		forget_unused_keys(db, terms);
	forget_unused_version(db, product ?: "", version ?: "");
	arena_deinit(&arena);
	return true;
}

struct request {
	const char *id, *actor;
	struct erasure erasure;
};

static void delete_by_id(struct db *db, void *context)
{
	struct request *request = context;
	erasure_deinit(&request->erasure);
	int64_t crash =
		db_int(db, "SELECT number FROM crashes WHERE id = $1", sql_text(request->id));
	if (!crash_delete(db, crash, &request->erasure) && !dropped_forget(db, request->id))
		crash_fail_for_absence(db, request->id);
	batches_forget_signatures(db);
	history_add(db, &(struct deed){ .actor = request->actor,
					.action = "delete",
					.detail = "1 crash, by its id" });
}

bool crash_delete_now(struct store *store, const char *id, struct batch *purge, struct error *err)
{
	struct request request = { .id = id, .actor = purge->actor };
	if (!catalog_write(store->catalog, delete_by_id, &request, err)) {
		erasure_deinit(&request.erasure);
		return false;
	}
	erasure_finish(store, &request.erasure);
	for (int try = 0; try < PURGE_TRIES; try++)
		if (catalog_purge(store->catalog, err))
			return true;
	purge->kind = BATCH_DELETE;
	purge->query = "id:...";
	return batch_start(store, &(struct selection){ 0 }, purge, err);
}
