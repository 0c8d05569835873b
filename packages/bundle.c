#include "packages/bundle.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#define ALIGNMENT 64

static bool is_zero(struct bytes piece)
{
	return piece.data[0] == 0 && memcmp(piece.data, piece.data + 1, piece.size - 1) == 0;
}

static bool cannot_write(struct error *err)
{
	return error_from_errno(err, "cannot write what was unpacked");
}

static bool resize(struct bundle *bundle, uint64_t size, struct error *err)
{
	bundle->size = size;
	return ftruncate(bundle->fd, (off_t)size) == 0 || cannot_write(err);
}

bool bundle_append(struct bundle *bundle, struct stream *stream, struct parcel *parcel,
		   struct error *err)
{
	uint64_t start = (bundle->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, end = start;
	for (struct bytes piece; (piece = stream_next(stream)).size > 0; end += piece.size)
		if (!is_zero(piece) && (lseek(bundle->fd, (off_t)end, SEEK_SET) < 0 ||
					!file_write_all(bundle->fd, piece)))
			return cannot_write(err);
	*parcel = (struct parcel){ .offset = start };
	if (!resize(bundle, end, err) || !file_map_fd(bundle->fd, &parcel->mapping, err))
		return false;
	parcel->contents = bytes_from(parcel->mapping, start);
	return true;
}

void bundle_keep(struct parcel *parcel)
{
	file_unmap(&parcel->mapping);
}

bool bundle_drop(struct bundle *bundle, struct parcel *parcel, struct error *err)
{
	file_unmap(&parcel->mapping);
	if (parcel->offset + parcel->contents.size == bundle->size)
		return resize(bundle, parcel->offset, err);
	// A file system that has no holes just keeps the bytes.
	fallocate(bundle->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)parcel->offset,
		  (off_t)parcel->contents.size);
	return true;
}
