#include "store/staging.h"

#include "store/blobs/spool_copy.h"
#include "store/jobs/lanes.h"

#include <inttypes.h>
#include <stdio.h>

// sentry-cli sends the chunks of all its files before it asks for any to be assembled.
#define MAX_STAGED_FILES 100000
#define MIN_STAGING_ROOM (4 * GIB)
#define LARGEST_FILES_STAGED 4

void staging_schedule(struct db *db)
{
	int64_t due = db_int(db, "SELECT min(expires) FROM ("
				 " SELECT min(expires) AS expires FROM staged_files UNION ALL"
				 " SELECT min(expires) FROM upload_tickets UNION ALL"
				 " SELECT min(expires) FROM assemblies) AS ends");
	if (due)
		queue_schedule(db, LANE_INDEX, JOB_EXPIRE_UPLOADS, 0, due);
	else
		queue_cancel(db, JOB_EXPIRE_UPLOADS, 0);
}

void staging_wake(struct store *store)
{
	lane_expect_job(store, LANE_INDEX, 0);
}

struct delivery {
	const char *sender;
	struct staged_file *files;
	size_t count;
	uint64_t room;
};

static uint64_t room_for_a_sender(const struct store *store)
{
	uint64_t room;
	if (__builtin_mul_overflow(store->settings.max_symbol_size, LARGEST_FILES_STAGED, &room))
		return UINT64_MAX;
	return max_u64(room, MIN_STAGING_ROOM);
}

static void check_bounds(struct db *db, const struct delivery *delivery)
{
	struct rows row = db_query(db,
				   "SELECT count(*), sum(size) FROM staged_files"
				   " WHERE sender = $1 AND expires > $2",
				   sql_text(delivery->sender), sql_int(LONG_AGO));
	if (!rows_next(&row) || (column_int(&row, 0) <= MAX_STAGED_FILES &&
				 (uint64_t)column_int(&row, 1) <= delivery->room))
		return;
	struct error err;
	error_set(&err, ERR_FULL,
		  "a token's unfinished uploads may hold %d pieces and %" PRIu64
		  " bytes, which grows with --max-symbol-size; send fewer files at once",
		  MAX_STAGED_FILES, delivery->room);
	db_fail(db, &err);
}

static void save_files(struct db *db, void *context)
{
	const struct delivery *delivery = context;
	int64_t expires = clock_now() + STAGING_TIME;
	for (size_t i = 0; i < delivery->count; i++) {
		struct staged_file *file = &delivery->files[i];
		file->is_new = db_int(db,
				      "INSERT INTO staged_files VALUES ($1, $2, $3, $4, $5)"
				      " ON CONFLICT (name) DO UPDATE SET expires = $5"
				      " RETURNING CASE blob_key WHEN $3 THEN 1 ELSE 0 END",
				      sql_text(file->name), sql_text(delivery->sender),
				      sql_text(file->blob.text),
				      sql_int((int64_t)spool_size(file->spool)), sql_int(expires));
		if (file->is_new)
			blob_adopt(db, file->blob.text);
	}
	check_bounds(db, delivery);
	staging_schedule(db);
}

bool staging_put(struct store *store, const char *sender, struct staged_file *files, size_t count,
		 struct error *err)
{
	struct delivery delivery = { sender, files, count, room_for_a_sender(store) };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++)
		ok = blob_put(store, "staged", files[i].spool, &files[i].blob, err);
	ok = ok && catalog_write(store->catalog, save_files, &delivery, err);
	for (size_t i = 0; i < count; i++)
		if (files[i].blob.text[0] && !(ok && files[i].is_new))
			blob_discard(store, files[i].blob.text);
	staging_wake(store);
	return ok;
}

struct search {
	const char *name;
	struct blob_key blob;
	uint64_t size;
};

static void find_file(struct db *db, void *context)
{
	struct search *search = context;
	struct rows row = db_query(db, "SELECT blob_key, size FROM staged_files WHERE name = $1",
				   sql_text(search->name));
	if (!rows_next(&row))
		return;
	search->blob = blob_key_from(column_text(&row, 0));
	search->size = (uint64_t)column_int(&row, 1);
}

static void forget_file(struct db *db, void *context)
{
	const struct search *search = context;
	if (db_change(db, "DELETE FROM staged_files WHERE name = $1 AND blob_key = $2",
		      sql_text(search->name), sql_text(search->blob.text)))
		blob_disown(db, search->blob.text);
}

// Once it is forgotten, it is asked for again.
static bool give_up(struct store *store, struct search *search, struct error *err)
{
	if (search->blob.text[0]) {
		if (!catalog_write_unsynced(store->catalog, forget_file, search, err))
			return false;
		blob_discard(store, search->blob.text);
	}
	return error_set(err, ERR_NOT_FOUND,
			 "this upload's file was not sent, or is no longer here; begin again");
}

bool staging_copy(struct store *store, const char *name, struct spool *spool, struct error *err)
{
	struct search search = { .name = name };
	if (!catalog_read(store->catalog, find_file, &search, err))
		return false;
	if (!search.blob.text[0])
		return give_up(store, &search, err);
	struct content content = { 0 };
	bool ok = blob_open(store, search.blob.text, &content, err);
	if (ok ? content_size(&content) != search.size : err->code == ERR_NOT_FOUND)
		ok = give_up(store, &search, err);
	ok = ok && spool_copy(spool, content.fd, 0, search.size, err);
	content_deinit(&content);
	return ok;
}
