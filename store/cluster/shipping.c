#include "store/cluster/shipping.h"

#include "base/log.h"
#include "base/parallel.h"
#include "store/blobs/inventory.h"
#include "store/blobs/remote.h"
#include "store/blobs/s3/bucket.h"
#include "store/jobs/index.h"

#include <inttypes.h>
#include <stdio.h>

#define THREADS 16

struct parcel {
	enum {
		PARCEL_BLOB,
		PARCEL_PACKED,
		PARCEL_INDEX,
	} kind;
	const char *key;
	uint64_t size;
	struct bytes packed;
};

struct sending {
	const struct shipment *shipment;
	VECTOR(struct parcel) parcels;
	_Atomic bool has_failed;
	struct error *err; // for whoever fails first
};

// By what it is, and not by lot, so that a second try takes the place of the first.
static const char *name_packed(const struct shipment *shipment, struct row *row,
			       struct bytes packed)
{
	struct hasher hasher = { 0 };
	struct digest digest;
	const int64_t place[] = { row_value(row, shipment->table, "crash")->number,
				  row_value(row, shipment->table, "ordinal")->number };
	hasher_add(&hasher, (struct bytes){ (const uint8_t *)place, sizeof place });
	hasher_add(&hasher, packed);
	if (!hasher_finish(&hasher, &digest, &(struct error){ 0 }))
		shipment->arena->failed = true;
	return arena_printf(shipment->arena, "crashes/%.2s/%.32s" PACKED_SUFFIX, digest.hex,
			    digest.hex);
}

static void list_parcel(struct sending *sending, struct row *row)
{
	const struct shipment *shipment = sending->shipment;
	const struct table *table = shipment->table;
	struct value *key = row_value(row, table, "blob_key");
	struct value *packed = row_value(row, table, "packed");
	const struct value *hash = row_value(row, table, "files_hash");
	struct parcel parcel = { .key = (const char *)key->bytes.data };
	if (parcel.key) {
		parcel.size = (uint64_t)row_value(row, table, "size")->number;
	} else if (strcmp(table->name, "crash_files") == 0 &&
		   packed->bytes.size > MAX_ROW_FILE_SIZE) {
		parcel = (struct parcel){ PARCEL_PACKED, name_packed(shipment, row, packed->bytes),
					  .packed = packed->bytes };
		*key = sql_text(parcel.key);
		*row_value(row, table, "packed_size") = sql_int((int64_t)packed->bytes.size);
		*packed = sql_null();
	} else if (hash->bytes.size > 0) {
		struct index_place place = index_place((const char *)hash->bytes.data);
		parcel = (struct parcel){ PARCEL_INDEX,
					  .key = arena_string(shipment->arena,
							      bytes_of_string(place.text)) };
	}
	if (parcel.key)
		vector_push(&sending->parcels, parcel);
}

static bool put(const struct shipment *shipment, const char *key, const struct content *content,
		struct error *err)
{
	struct bucket *bucket = shipment->store->bucket;
	uint64_t held, size = content_size(content);
	if (content->in_file && bucket_size(bucket, key, &held, err) && held == size)
		return true;
	// An earlier run may have been cut off among its parts.
	if ((size > MAX_PACKED_SIZE && !bucket_abort_uploads(bucket, key, err)) ||
	    !bucket_put(bucket, key, content, err))
		return false;
	shipment->summary->copied_files++;
	shipment->summary->copied_size += size;
	return true;
}

// Leaves the content empty if there is nothing to send. An index can be built again.
static bool open_parcel(const struct shipment *shipment, const struct parcel *parcel,
			struct content *content, struct error *err)
{
	const struct folder *folder = &shipment->store->folder;
	if (parcel->kind == PARCEL_PACKED) {
		buffer_append(&content->memory, parcel->packed.data, parcel->packed.size);
		return !content->memory.failed || error_no_memory(err);
	}
	if (parcel->kind == PARCEL_INDEX)
		return content_open(content, folder_path(folder, parcel->key).text, err) ||
		       err->code == ERR_NOT_FOUND;
	content->in_file = blob_open_in(folder, parcel->key, parcel->size, &content->fd, err);
	content->file_size = parcel->size;
	if (content->in_file || (err->code != ERR_NOT_FOUND && err->code != ERR_MALFORMED))
		return content->in_file;
	log_warning("a file cannot be moved: %s", err->message);
	shipment->summary->lost_files++;
	return true;
}

static void send_parcel(void *context, size_t i, unsigned worker)
{
	(void)worker;
	struct sending *sending = context;
	const struct parcel *parcel = &sending->parcels.items[i];
	struct content content = { 0 };
	struct error err;
	bool ok = sending->has_failed || open_parcel(sending->shipment, parcel, &content, &err);
	if (ok && (content.in_file || content.memory.size > 0))
		ok = put(sending->shipment, parcel->key, &content, &err);
	if (!ok && !atomic_exchange(&sending->has_failed, true))
		*sending->err = err;
	content_deinit(&content);
}

bool shipment_send(const struct shipment *shipment, struct error *err)
{
	struct sending sending = { shipment, .err = err };
	for (size_t i = 0; i < shipment->count; i++)
		list_parcel(&sending, &shipment->rows[i]);
	bool ok = (!sending.parcels.failed && !shipment->arena->failed) || error_no_memory(err);
	if (ok)
		parallel_for(sending.parcels.count, THREADS, send_parcel, &sending);
	vector_deinit(&sending.parcels);
	return ok && !sending.has_failed;
}

// Discarding leaves alone those that are owned.
bool shipments_drop_strays(struct store *store, struct error *err)
{
	key_list objects = { 0 };
	bool ok = blobs_list_objects(store->bucket, &objects, err) &&
		  remote_discard(store, objects.items, objects.count, err);
	vector_deinit(&objects);
	return ok;
}
