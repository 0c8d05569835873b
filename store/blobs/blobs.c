#include "store/blobs/blobs.h"

#include "base/log.h"
#include "store/clock.h"
#include "store/uuid.h"

#include <stdio.h>

void blob_adopt(struct db *db, const char *key)
{
	db_run(db, "DELETE FROM loose_blobs WHERE blob_key = $1", sql_text(key));
}

void blob_disown(struct db *db, const char *key)
{
	db_run(db, "INSERT INTO loose_blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", sql_text(key),
	       sql_int(clock_now()));
}

static void announce(struct db *db, void *key)
{
	blob_disown(db, key);
}

static void forget(struct db *db, void *key)
{
	blob_adopt(db, key);
}

bool blob_put(struct store *store, const char *kind, struct spool *spool, struct blob_key *key,
	      struct error *err)
{
	blobs_discard_leftovers(store);
	struct uuid name = uuid_random();
	snprintf(key->text, sizeof key->text, "%s/%.2s/%s", kind, name.text, name.text);
	return catalog_write(store->catalog, announce, key->text, err) &&
	       spool_install(spool, key->text, err);
}

bool blob_open(struct store *store, const char *key, struct content *content, struct error *err)
{
	return content_open(content, folder_path(&store->folder, key).text, err);
}

bool blob_open_whole(struct store *store, const char *key, uint64_t size, struct content *content,
		     struct error *err)
{
	if (!blob_open(store, key, content, err))
		return false;
	if (content->file_size == size)
		return true;
	content_deinit(content);
	log_warning("%s has been damaged; upload that file again", key);
	return error_set(err, ERR_NOT_FOUND, "%s is not of the size that was stored", key);
}

static bool discard(struct store *store, const char *key, struct error *err)
{
	return catalog_bury_failures(store->catalog, err) &&
	       folder_remove(&store->folder, key, err) &&
	       catalog_write_unsynced(store->catalog, forget, (void *)key, err);
}

// Without the memory for this, it waits for the next start.
static void leave_over(struct leftovers *leftovers, const char *key)
{
	struct blob_key copy;
	snprintf(copy.text, sizeof copy.text, "%s", key);
	pthread_mutex_lock(&leftovers->lock);
	vector_offer(&leftovers->keys, copy);
	pthread_mutex_unlock(&leftovers->lock);
}

void blob_discard(struct store *store, const char *key)
{
	struct error err;
	if (discard(store, key, &err))
		return;
	log_warning("%s will be removed later: %s", key, err.message);
	leave_over(&store->leftovers, key);
}

void blobs_discard_leftovers(struct store *store)
{
	struct leftovers *leftovers = &store->leftovers;
	pthread_mutex_lock(&leftovers->lock);
	key_list keys = leftovers->keys;
	leftovers->keys = (key_list){ 0 };
	pthread_mutex_unlock(&leftovers->lock);
	bool is_mended = true;
	vector_each(key, &keys)
		if (!(is_mended = is_mended && discard(store, key->text, &(struct error){ 0 })))
			leave_over(leftovers, key->text);
	vector_deinit(&keys);
}

static void list_loose(struct db *db, void *context)
{
	struct rows rows = db_query(db, "SELECT blob_key FROM loose_blobs");
	while (rows_next(&rows)) {
		struct blob_key key;
		snprintf(key.text, sizeof key.text, "%s", column_text(&rows, 0) ?: "");
		vector_push((key_list *)context, key);
	}
}

bool blobs_collect(struct store *store, struct error *err)
{
	key_list loose = { 0 };
	bool ok = catalog_read(store->catalog, list_loose, &loose, err);
	vector_each(key, &loose)
		blob_discard(store, key->text);
	vector_deinit(&loose);
	return ok;
}
