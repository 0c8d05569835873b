#include "store/blobs/spool.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPOOL_FOLDER "tmp"
#define SPOOL_PREFIX "unspool-"

bool spools_recover(const struct folder *folder, struct error *err)
{
	return folder_prune(folder, SPOOL_FOLDER, SPOOL_PREFIX "??????", "", err);
}

void spool_disown(struct spool *spool)
{
	free(spool->path);
	spool->path = NULL;
}

void spool_deinit(struct spool *spool)
{
	if (spool->path)
		unlink(spool->path);
	spool_disown(spool);
	content_deinit(&spool->content);
	hasher_deinit(&spool->hasher);
}

static bool write_to_file(struct content *content, struct bytes data, struct error *err)
{
	content->file_size += data.size;
	return file_write_all(content->fd, data) ||
	       error_from_errno(err, "cannot write to the data folder");
}

static bool move_to_file(struct spool *spool, struct error *err)
{
	struct content *content = &spool->content;
	mkdirat(spool->folder->fd, SPOOL_FOLDER, 0700); // its name invites tidying away
	spool->path =
		strdup(folder_path(spool->folder, SPOOL_FOLDER "/" SPOOL_PREFIX "XXXXXX").text);
	if (!spool->path)
		return error_no_memory(err);
	content->fd = mkostemp(spool->path, O_CLOEXEC);
	if (content->fd < 0) {
		error_from_errno(err, "cannot create a file in the data folder");
		err->code = ERR_IO;
		spool_disown(spool);
		return false;
	}
	content->in_file = true;
	bool ok = write_to_file(content, buffer_bytes(&content->memory), err);
	buffer_deinit(&content->memory);
	return ok;
}

bool spool_write(struct spool *spool, struct bytes data, struct error *err)
{
	struct content *content = &spool->content;
	uint64_t size = spool_size(spool);
	if (size < sizeof spool->head && data.size > 0)
		memcpy(spool->head + size, data.data,
		       min_u64(data.size, sizeof spool->head - size));
	hasher_add(&spool->hasher, data);
	if (!content->in_file && size + data.size < spool->memory_limit) {
		buffer_append(&content->memory, data.data, data.size);
		return !content->memory.failed || error_no_memory(err);
	}
	return (spool->may_use_reserve || folder_check_room(spool->folder, data.size, err)) &&
	       (content->in_file || move_to_file(spool, err)) && write_to_file(content, data, err);
}

bool spool_finish(struct spool *spool, struct error *err)
{
	if (!spool_write(spool, (struct bytes){ 0 }, err) ||
	    !hasher_finish(&spool->hasher, &spool->sha256, err))
		return false;
	if (!spool->content.in_file)
		return true;
	// Some file systems report a failed write only here.
	spool->content.in_file = false;
	if (close(spool->content.fd) != 0)
		return error_from_errno(err, "cannot write to the data folder");
	return content_open(&spool->content, spool->path, err);
}

bool spool_install(struct spool *spool, const char *name, struct error *err)
{
	if (!folder_install(spool->folder, spool->content.fd, spool->path, name, err))
		return false;
	spool_disown(spool);
	return true;
}
