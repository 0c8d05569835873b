#include "store/blobs/blobs.h"

#include "base/log.h"
#include "store/blobs/inventory.h"
#include "store/blobs/remote.h"
#include "store/blobs/s3/bucket.h"
#include "store/clock.h"
#include "store/uuid.h"

#include <stdio.h>

void blob_adopt(struct db *db, const char *key)
{
	if (db_is_shared(db))
		remote_adopt(db, key);
	else
		db_run(db, "DELETE FROM loose_blobs WHERE blob_key = $1", sql_text(key));
}

void blob_disown(struct db *db, const char *key)
{
	db_run(db, "INSERT INTO loose_blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", sql_text(key),
	       sql_int(clock_now()));
}

struct blob_key blob_key_from(const char *text)
{
	struct blob_key key;
	snprintf(key.text, sizeof key.text, "%s", text ?: "");
	return key;
}

void blob_keys_read(struct rows rows, key_list *keys)
{
	while (rows_next(&rows))
		vector_push(keys, blob_key_from(column_text(&rows, 0)));
}

// Storing

bool blob_is_packed(const char *key)
{
	return bytes_without_suffix(bytes_of_string(key), PACKED_SUFFIX).size < strlen(key);
}

static struct blob_key blob_name(const char *kind, bool is_packed)
{
	struct blob_key key;
	struct uuid name = uuid_random();
	snprintf(key.text, sizeof key.text, "%s/%.2s/%s%s", kind, name.text, name.text,
		 is_packed ? PACKED_SUFFIX : "");
	return key;
}

void blob_announce(struct db *db, void *key)
{
	blob_disown(db, key);
}

bool blob_put(struct store *store, const char *kind, struct spool *spool, struct blob_key *key,
	      struct error *err)
{
	*key = blob_name(kind, false);
	if (!store->bucket) {
		blobs_discard_leftovers(store);
		return catalog_write(store->catalog, blob_announce, key->text, err) &&
		       spool_install(spool, key->text, err);
	}
	if (!remote_put(store, key, &spool->content, err))
		return false;
	remote_keep_copy(store, key->text, spool);
	return true;
}

bool blob_put_packed(struct store *store, const struct buffer *packed, struct blob_key *key,
		     struct error *err)
{
	if (!store->bucket || packed->size <= MAX_ROW_FILE_SIZE)
		return true;
	*key = blob_name("crashes", true);
	return remote_put(store, key, &(struct content){ .memory = *packed }, err);
}

bool blob_restore(struct store *store, const char *key, struct spool *spool, struct error *err)
{
	if (!store->bucket)
		return spool_install(spool, key, err);
	if (!bucket_put(store->bucket, key, &spool->content, err))
		return false;
	remote_keep_copy(store, key, spool);
	return true;
}

// Reading

bool blob_open(struct store *store, const char *key, struct content *content, struct error *err)
{
	return store->bucket ? remote_open(store, key, content, err)
			     : content_open(content, folder_path(&store->folder, key).text, err);
}

static bool fail_for_size(const char *key, struct error *err)
{
	return error_set(err, ERR_NOT_FOUND, "%s is not of the size that was stored", key);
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
	return fail_for_size(key, err);
}

bool blob_check(struct store *store, const char *key, uint64_t size, struct error *err)
{
	if (!store->bucket)
		return blob_lies_in(&store->folder, key, size) || fail_for_size(key, err);
	uint64_t held;
	return bucket_size(store->bucket, key, &held, err) &&
	       (held == size || fail_for_size(key, err));
}

// Removing

static void forget(struct db *db, void *key)
{
	blob_adopt(db, key);
}

// Returns how many are surely gone.
static size_t discard(struct store *store, const struct blob_key *keys, size_t count,
		      struct error *err)
{
	if (store->bucket)
		return remote_discard(store, keys, count, err) ? count : 0;
	size_t done = 0;
	while (done < count && catalog_bury_failures(store->catalog, err) &&
	       folder_remove(&store->folder, keys[done].text, err) &&
	       catalog_write_unsynced(store->catalog, forget, (void *)keys[done].text, err))
		done++;
	return done;
}

// Without the memory for this, it waits for the next start.
static void leave_over(struct leftovers *leftovers, struct blob_key key)
{
	pthread_mutex_lock(&leftovers->lock);
	vector_offer(&leftovers->keys, key);
	pthread_mutex_unlock(&leftovers->lock);
}

static void discard_or_leave(struct store *store, const struct blob_key *keys, size_t count,
			     bool is_first_try)
{
	struct error err;
	size_t done = discard(store, keys, count, &err);
	if (done < count && is_first_try)
		log_warning("%s%s will be removed later: %s", keys[done].text,
			    count - done > 1 ? " and others" : "", err.message);
	while (done < count)
		leave_over(&store->leftovers, keys[done++]);
}

void blob_discard(struct store *store, const char *key)
{
	discard_or_leave(store, (struct blob_key[]){ blob_key_from(key) }, 1, true);
}

void blobs_discard(struct store *store, const key_list *keys)
{
	discard_or_leave(store, keys->items, keys->count, true);
}

void blob_discard_soon(struct store *store, const char *key)
{
	if (store->bucket)
		leave_over(&store->leftovers, blob_key_from(key));
	else
		blob_discard(store, key);
}

void blobs_discard_leftovers(struct store *store)
{
	struct leftovers *leftovers = &store->leftovers;
	pthread_mutex_lock(&leftovers->lock);
	key_list keys = leftovers->keys;
	leftovers->keys = (key_list){ 0 };
	pthread_mutex_unlock(&leftovers->lock);
	discard_or_leave(store, keys.items, keys.count, false);
	vector_deinit(&keys);
}

static void list_loose(struct db *db, void *keys)
{
	blob_keys_read(db_query(db, "SELECT blob_key FROM loose_blobs"), keys);
}

bool blobs_collect(struct store *store, struct error *err)
{
	key_list loose = { 0 };
	bool ok = store->bucket ? remote_list_orphans(store, &loose, err)
				: catalog_read(store->catalog, list_loose, &loose, err);
	blobs_discard(store, &loose);
	vector_deinit(&loose);
	return ok;
}
