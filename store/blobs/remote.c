// A loose blob is its node's to adopt or to remove, and anyone's to remove once that node has gone.
// But a node that seems gone may be uploading yet, and a commit that failed may have come true. So
// a blob is first condemned, in the writers' turn and only if nothing owns it; and one that has
// been condemned cannot be adopted.
#include "store/blobs/remote.h"

#include "base/parallel.h"
#include "base/text.h"
#include "store/blobs/cache.h"
#include "store/blobs/s3/bucket.h"
#include "store/blobs/spool_copy.h"
#include "store/catalog/postgres/locks.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DISCARD_STEP 256
#define DISCARD_THREADS 16
// For the last request of a killed node to land.
#define ORPHAN_GRACE (3 * SECOND)

// To spare the catalog what would come to nothing.
static bool is_there(const struct store *store, struct error *err)
{
	return !bucket_is_away(store->bucket) || error_set(err, ERR_AWAY, "S3 is away");
}

bool remote_put(struct store *store, struct blob_key *key, const struct content *content,
		struct error *err)
{
	if (!is_there(store, err) ||
	    !catalog_write_aside(store->catalog, blob_announce, key->text, err)) {
		*key = (struct blob_key){ 0 };
		return false;
	}
	bool ok = bucket_put(store->bucket, key->text, content, err);
	store->put_has_failed = !ok && err->code == ERR_AWAY;
	return ok;
}

void remote_adopt(struct db *db, const char *key)
{
	db_run(db, "SELECT adopt_blob($1)", sql_text(key));
}

// Reading

// Only symbol files are kept. A copy of a crash would outlast its erasure by another node.
static bool place_of_copy(const struct store *store, const char *key, struct path *path)
{
	char name[sizeof COPIES_FOLDER + sizeof(struct blob_key) + sizeof ".blob"];
	snprintf(name, sizeof name, COPIES_FOLDER "/%s.blob", text_base_name(key));
	*path = folder_path(&store->folder, name);
	return bytes_start_with(bytes_of_string(key), "symbols/");
}

void remote_keep_copy(struct store *store, const char *key, struct spool *spool)
{
	struct path path;
	mkdirat(store->folder.fd, COPIES_FOLDER, 0700);
	if (!place_of_copy(store, key, &path) || !spool->path ||
	    rename(spool->path, path.text) != 0)
		return;
	spool_disown(spool);
	cache_add(store, spool_size(spool));
}

bool remote_fetch(struct store *store, const char *key, struct spool *spool, struct error *err)
{
	spool->is_unhashed = true;
	return bucket_get(store->bucket, key, spool_sink, spool, err) && spool_finish(spool, err);
}

static bool open_packed(struct store *store, const char *key, struct content *content,
			struct error *err)
{
	struct spool spool = spool_in(&store->folder, MAX_PACKED_SIZE);
	bool ok = remote_fetch(store, key, &spool, err);
	if (ok && !content_unpack(buffer_bytes(&spool.content.memory), &content->memory, err))
		ok = err->code != ERR_NO_MEMORY &&
		     error_set(err, ERR_NOT_FOUND, "%s is damaged in the bucket", key);
	spool_deinit(&spool);
	return ok;
}

bool remote_open(struct store *store, const char *key, struct content *content, struct error *err)
{
	if (blob_is_packed(key))
		return open_packed(store, key, content, err);
	struct path copy;
	if (place_of_copy(store, key, &copy) && content_open(content, copy.text, err)) {
		cache_touch(content->fd);
		return true;
	}
	content_deinit(content);
	struct spool spool = spool_in(&store->folder, 0);
	bool ok = remote_fetch(store, key, &spool, err) && content_open(content, spool.path, err);
	if (ok)
		remote_keep_copy(store, key, &spool);
	spool_deinit(&spool);
	return ok;
}

// Removing

struct discarding {
	struct store *store;
	const struct blob_key *keys;
	size_t count;
	enum {
		FATE_OWNED,
		FATE_CONDEMNED,
		FATE_REMOVED,
	} fates[DISCARD_STEP];
	_Atomic bool has_failed;
	struct error *err; // for whoever fails first
};

static void condemn(struct db *db, void *context)
{
	struct discarding *d = context;
	struct buffer list = { 0 };
	for (size_t i = 0; i < d->count; i++) {
		buffer_printf(&list, "%s%s", i ? " " : "", d->keys[i].text);
		d->fates[i] = FATE_OWNED;
	}
	struct rows rows = db_query(
		db,
		"WITH free AS (SELECT * FROM unnest(string_to_array($1, ' '))"
		"  WITH ORDINALITY AS listed (name, place)"
		"  WHERE NOT EXISTS (SELECT 1 FROM crash_files WHERE blob_key = listed.name)"
		"  AND NOT EXISTS (SELECT 1 FROM symbol_files WHERE blob_key = listed.name)"
		"  AND NOT EXISTS (SELECT 1 FROM staged_files WHERE blob_key = listed.name)),"
		" noted AS (INSERT INTO loose_blobs SELECT DISTINCT name, " CONDEMNED " FROM free"
		"  ON CONFLICT (blob_key) DO UPDATE SET since = " CONDEMNED ", holder = " THIS_NODE
		")"
		" SELECT place - 1 FROM free",
		sql_text(buffer_string(&list)));
	while (rows_next(&rows))
		if ((size_t)column_int(&rows, 0) < d->count)
			d->fates[column_int(&rows, 0)] = FATE_CONDEMNED;
	buffer_deinit(&list);
}

static void remove_one(void *context, size_t i, unsigned worker)
{
	(void)worker;
	struct discarding *d = context;
	const char *key = d->keys[i].text;
	if (d->fates[i] != FATE_CONDEMNED || d->has_failed)
		return;
	struct path copy;
	if (place_of_copy(d->store, key, &copy))
		unlink(copy.text);
	struct error err;
	// What is packed is too small to have gone in parts.
	if ((blob_is_packed(key) || bucket_abort_uploads(d->store->bucket, key, &err)) &&
	    bucket_remove(d->store->bucket, key, &err))
		d->fates[i] = FATE_REMOVED;
	else if (!atomic_exchange(&d->has_failed, true))
		*d->err = err;
}

static void forget(struct db *db, void *context)
{
	const struct discarding *d = context;
	for (size_t i = 0; i < d->count; i++)
		if (d->fates[i] == FATE_REMOVED)
			db_run(db, "DELETE FROM loose_blobs WHERE blob_key = $1",
			       sql_text(d->keys[i].text));
}

bool remote_discard(struct store *store, const struct blob_key *keys, size_t count,
		    struct error *err)
{
	for (size_t at = 0; at < count; at += DISCARD_STEP) {
		struct discarding d = { store, keys + at, min_u64(count - at, DISCARD_STEP),
					.err = err };
		if (!is_there(store, err) || !catalog_write(store->catalog, condemn, &d, err))
			return false;
		parallel_for(d.count, DISCARD_THREADS, remove_one, &d);
		if (!catalog_write(store->catalog, forget, &d, err) || d.has_failed)
			return false;
	}
	return true;
}

static void list_orphans(struct db *db, void *keys)
{
	blob_keys_read(db_query(db,
				"SELECT blob_key FROM loose_blobs WHERE since < $1"
				" AND " HOLDER_HAS_GONE " LIMIT $2",
				sql_int(clock_now() - ORPHAN_GRACE), sql_int(DISCARD_STEP)),
		       keys);
}

bool remote_list_orphans(struct store *store, key_list *keys, struct error *err)
{
	return is_there(store, err) && catalog_read(store->catalog, list_orphans, keys, err);
}
