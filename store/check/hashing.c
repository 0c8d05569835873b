#include "store/check/hashing.h"

#include "store/blobs/inventory.h"
#include "store/blobs/s3/bucket.h"

#include <inttypes.h>
#include <unistd.h>

bool hash_packed(struct bytes packed, const char *name, uint64_t size, struct digest *sha256,
		 struct error *err)
{
	struct buffer plain = { 0 };
	err->code = ERR_IO;
	bool ok = content_unpacked_size(packed) == size && content_unpack(packed, &plain, err) &&
		  digest_of(buffer_bytes(&plain), sha256, err);
	buffer_deinit(&plain);
	if (!ok && err->code != ERR_NO_MEMORY)
		error_set(err, ERR_MALFORMED, "%s does not decompress", name);
	return ok;
}

struct download {
	uint64_t size;
	bool is_packed;
	struct buffer packed;
	struct hasher hasher;
};

static bool take_piece(void *context, struct bytes piece, struct error *err)
{
	(void)err;
	struct download *download = context;
	download->size += piece.size;
	if (!download->is_packed)
		hasher_add(&download->hasher, piece);
	else if (download->size <= MAX_PACKED_SIZE)
		buffer_append(&download->packed, piece.data, piece.size);
	return true;
}

static bool hash_object(struct bucket *bucket, const char *key, uint64_t size,
			struct digest *sha256, struct error *err)
{
	struct download download = { .is_packed = blob_is_packed(key) };
	bool ok = bucket_get(bucket, key, take_piece, &download, err) &&
		  (!download.packed.failed || error_no_memory(err));
	if (ok && download.is_packed)
		ok = hash_packed(buffer_bytes(&download.packed), key, size, sha256, err);
	else if (ok && download.size != size)
		ok = error_set(err, ERR_MALFORMED, "%s has %" PRIu64 " bytes, not %" PRIu64, key,
			       download.size, size);
	else if (ok)
		ok = hasher_finish(&download.hasher, sha256, err);
	hasher_deinit(&download.hasher);
	buffer_deinit(&download.packed);
	return ok;
}

bool hash_blob(const struct store *store, const char *key, uint64_t size, struct digest *sha256,
	       struct error *err)
{
	if (store->bucket)
		return hash_object(store->bucket, key, size, sha256, err);
	int fd;
	if (!blob_open_in(&store->folder, key, size, &fd, err))
		return false;
	bool ok = blob_read_through(fd, -1, sha256, err) ||
		  error_set(err, err->code, "%s: %s", key, err->message);
	close(fd);
	return ok;
}
