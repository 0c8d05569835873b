#include "store/blobs/content.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#define MAX_UNPACKED_SIZE GIB
#define MAX_SPARE_PACKERS 16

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

// Making a context takes a good part of the time that a snapshot does, so a few are kept.
static struct {
	pthread_mutex_t lock;
	ZSTD_CCtx *items[MAX_SPARE_PACKERS];
	size_t count;
} spares = { .lock = PTHREAD_MUTEX_INITIALIZER };

static ZSTD_CCtx *take_spare(void)
{
	pthread_mutex_lock(&spares.lock);
	ZSTD_CCtx *packer = spares.count > 0 ? spares.items[--spares.count] : NULL;
	pthread_mutex_unlock(&spares.lock);
	return packer;
}

static void give_back(ZSTD_CCtx *packer)
{
	pthread_mutex_lock(&spares.lock);
	bool is_kept = packer && spares.count < MAX_SPARE_PACKERS;
	if (is_kept)
		spares.items[spares.count++] = packer;
	pthread_mutex_unlock(&spares.lock);
	if (!is_kept)
		ZSTD_freeCCtx(packer);
}

void content_release_packers(void)
{
	for (ZSTD_CCtx *packer; (packer = take_spare());)
		ZSTD_freeCCtx(packer);
}

bool content_pack_within(struct bytes plain, size_t room, struct buffer *out)
{
	ZSTD_CCtx *packer = take_spare() ?: ZSTD_createCCtx();
	uint8_t *at = packer ? buffer_reserve(out, room) : NULL;
	size_t size = at ? ZSTD_compressCCtx(packer, at, room, plain.data, plain.size, 1) : 0;
	give_back(packer);
	if (!at || ZSTD_isError(size))
		return false;
	out->size += size;
	return true;
}

bool content_pack(struct bytes plain, struct buffer *out, struct error *err)
{
	return content_pack_within(plain, ZSTD_compressBound(plain.size), out) ||
	       error_no_memory(err);
}

uint64_t content_unpacked_size(struct bytes packed)
{
	return ZSTD_getFrameContentSize(packed.data, packed.size);
}

bool content_unpack(struct bytes packed, struct buffer *out, struct error *err)
{
	uint64_t size = content_unpacked_size(packed);
	uint8_t *at = size <= MAX_UNPACKED_SIZE ? buffer_reserve(out, size) : NULL;
	size_t made = at ? ZSTD_decompress(at, size, packed.data, packed.size) : 0;
	if (out->failed || ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
		return error_no_memory(err);
	if (!at || made != size)
		return error_set(err, ERR_IO, "a file in the catalog is damaged");
	out->size += size;
	return true;
}
