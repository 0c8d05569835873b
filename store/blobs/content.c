#include "store/blobs/content.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_UNPACKED_SIZE GIB

bool content_open(struct content *content, const char *path, struct error *err)
{
	struct stat status;
	content->fd = open(path, O_RDONLY | O_CLOEXEC);
	content->in_file = content->fd >= 0;
	if (!content->in_file || fstat(content->fd, &status) != 0)
		return error_from_errno(err, "cannot open %s", path);
	content->file_size = (uint64_t)status.st_size;
	return true;
}

void content_deinit(struct content *content)
{
	buffer_deinit(&content->memory);
	if (content->in_file && content->fd >= 0)
		close(content->fd);
	*content = (struct content){ 0 };
}

bool content_pack(struct bytes plain, struct buffer *out, struct error *err)
{
	size_t room = ZSTD_compressBound(plain.size);
	uint8_t *at = buffer_reserve(out, room);
	size_t size = at ? ZSTD_compress(at, room, plain.data, plain.size, 1) : 0;
	if (!at || ZSTD_isError(size))
		return error_no_memory(err);
	out->size += size;
	return true;
}

bool content_unpack(struct bytes packed, struct buffer *out, struct error *err)
{
	uint64_t size = ZSTD_getFrameContentSize(packed.data, packed.size);
	uint8_t *at = size <= MAX_UNPACKED_SIZE ? buffer_reserve(out, size) : NULL;
	if (out->failed)
		return error_no_memory(err);
	if (!at || ZSTD_decompress(at, size, packed.data, packed.size) != size)
		return error_set(err, ERR_IO, "a file in the catalog is damaged");
	out->size += size;
	return true;
}
