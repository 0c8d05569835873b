#include "store/blobs/spool_copy.h"

#include "base/decompress.h"

#include <unistd.h>

static bool read_range(int fd, uint64_t offset, uint64_t size, decompress_sink *sink, void *context,
		       struct error *err)
{
	uint8_t piece[128 * KIB];
	for (uint64_t done = 0; done < size;) {
		ssize_t got = pread(fd, piece, min_u64(size - done, sizeof piece),
				    (off_t)(offset + done));
		if (got <= 0)
			return error_set(err, ERR_IO, "cannot read back a file in the data folder");
		if (!sink(context, (struct bytes){ piece, (size_t)got }, err))
			return false;
		done += (uint64_t)got;
	}
	return true;
}

bool spool_sink(void *spool, struct bytes piece, struct error *err)
{
	return spool_write(spool, piece, err);
}

bool spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t size, struct error *err)
{
	return read_range(fd, offset, size, spool_sink, spool, err);
}

static bool hash_piece(void *hasher, struct bytes piece, struct error *err)
{
	(void)err;
	hasher_add(hasher, piece);
	return true;
}

bool spool_sha1(const struct spool *spool, struct digest *sha1, struct error *err)
{
	struct hasher hasher = { .is_sha1 = true };
	bool ok = read_range(spool->content.fd, 0, spool_size(spool), hash_piece, &hasher, err) &&
		  hasher_finish(&hasher, sha1, err);
	hasher_deinit(&hasher);
	return ok;
}
