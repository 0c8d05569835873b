#include "store/cluster/pairing.h"

#include "base/interner.h"
#include "base/log.h"
#include "store/blobs/s3/bucket.h"
#include "store/jobs/index.h"
#include "store/jobs/upgrade.h"
#include "store/uuid.h"

#include <stdio.h>
#include <unistd.h>

// Machines and containers start in any order.
#define START_PATIENCE (60 * SECOND)
#define RETRY_PAUSE 500000 // microseconds

struct pairing {
	struct uuid identity;
	bool is_paired;
};

static void read_pairing(struct db *db, void *context)
{
	struct pairing *pairing = context;
	struct rows row = db_query(db, "SELECT identity, is_paired FROM shared_store");
	pairing->is_paired = rows_next(&row) &&
			     uuid_parse(column_bytes(&row, 0), &pairing->identity) &&
			     column_int(&row, 1);
}

static void note_pairing(struct db *db, void *unused)
{
	(void)unused;
	db_run(db, "UPDATE shared_store SET is_paired = 1");
}

static bool refuse_bucket(const char *what, struct error *err)
{
	return error_set(
		err, ERR_CONFLICT,
		"--blobs names a place that %s; give each database a bucket or a prefix of "
		"its own, and every node the same",
		what);
}

static bool compare_piece(void *context, struct bytes piece, struct error *err)
{
	struct bytes *rest = context;
	bool is_same = bytes_equal(piece, bytes_clip(*rest, 0, piece.size));
	*rest = bytes_from(*rest, piece.size);
	return is_same || refuse_bucket("belongs to another database", err);
}

static bool write_identity(struct bucket *bucket, struct bytes identity, struct error *err)
{
	struct content content = { 0 };
	buffer_append(&content.memory, identity.data, identity.size);
	bool ok = (!content.memory.failed || error_no_memory(err)) &&
		  bucket_put(bucket, IDENTITY_KEY, &content, err);
	content_deinit(&content);
	return ok;
}

static bool pair(struct store *store, enum joining joining, struct error *err)
{
	struct pairing pairing = { 0 };
	if (!catalog_read(store->catalog, read_pairing, &pairing, err) ||
	    !bucket_probe(store->bucket, err))
		return false;
	struct bytes identity = bytes_of_string(pairing.identity.text), rest = identity;
	if (!bucket_get(store->bucket, IDENTITY_KEY, compare_piece, &rest, err)) {
		if (err->code != ERR_NOT_FOUND)
			return false;
		if (pairing.is_paired || joining == JOIN_TO_LOOK)
			return refuse_bucket("does not hold this database's files", err);
		if (!write_identity(store->bucket, identity, err))
			return false;
	}
	return pairing.is_paired || joining == JOIN_TO_LOOK ||
	       catalog_write(store->catalog, note_pairing, NULL, err);
}

// Of those that decide what is kept, and how. They are all numbers, with no padding between.
static uint64_t hash_settings(const struct store *store)
{
	const struct store_settings *settings = &store->settings;
	struct bytes quota = { (const uint8_t *)&settings->quota, sizeof settings->quota };
	struct bytes retention = { (const uint8_t *)&settings->retention,
				   sizeof settings->retention };
	return hash_bytes(
		quota, hash_bytes(retention, hash_bytes(buffer_bytes(&store->grouping_rules), 0)));
}

bool pairing_open(struct store *store, enum joining joining, struct error *err)
{
	const struct sharing_settings *sharing = &store->settings.sharing;
	store->bucket = bucket_open(sharing->blobs, sharing->s3_endpoint, err);
	if (!store->bucket)
		return false;
	struct node_traits traits = { index_version, release_version,
				      joining == JOIN_TO_WRITE ? hash_settings(store) : 0 };
	struct error last = { 0 };
	for (int64_t end = clock_steady() + START_PATIENCE;; last = *err, usleep(RETRY_PAUSE)) {
		store->catalog =
			store->catalog ?: catalog_join(sharing->database, &traits, joining, err);
		if (store->catalog && pair(store, joining, err))
			return true;
		if (err->code != ERR_AWAY || clock_steady() > end)
			return false;
		if (strcmp(err->message, last.message) != 0)
			log_warning("%s; waiting up to a minute", err->message);
	}
}
