#include "store/blobs/spool.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPOOL_FOLDER "tmp"
#define SPOOL_PREFIX "unspool-"
#define SCARCE_MEMORY_LIMIT (128 * KIB) // for all the spools of a request
#define SMALLEST_WRITE (4 * KIB) // a sender can have its body split into pieces of a few bytes
#define WRITE_BEHIND_SIZE (2 * MIB)
#define MAX_MARGIN (256 * MIB)

static _Thread_local struct spool_tally *tally;

void spools_count_in(struct spool_tally *next)
{
	tally = next;
}

static bool is_arriving(void)
{
	return tally && tally->is_arriving;
}

// A change to a spool lies between a count of -1 and one of 1.
static void count(const struct spool *spool, int sign)
{
	const struct content *content = &spool->content;
	if (!tally)
		return;
	const struct {
		uint64_t *sum, amount;
	} shares[] = {
		{ &tally->memory, content->memory.capacity },
		{ &tally->disk, spool->path ? content->file_size : 0 },
		{ content->fd < 0 ? &tally->closed_files : &tally->open_files, content->in_file },
	};
	// The store's threads may have changed it, uncounted.
	for (size_t i = 0; i < COUNT_OF(shares); i++)
		*shares[i].sum +=
			sign > 0 ? shares[i].amount : -min_u64(shares[i].amount, *shares[i].sum);
}

bool spools_recover(const struct folder *folder, struct error *err)
{
	return folder_prune(folder, SPOOL_FOLDER, SPOOL_PREFIX "??????", "", err);
}

void spool_disown(struct spool *spool)
{
	count(spool, -1);
	free(spool->path);
	spool->path = NULL;
	count(spool, 1);
}

void spool_deinit(struct spool *spool)
{
	if (spool->path)
		unlink(spool->path);
	spool_disown(spool);
	count(spool, -1);
	content_deinit(&spool->content);
	hasher_deinit(&spool->hasher);
}

// An upload leaves room in proportion to what it has taken, so a disk that is filling up fails the
// large ones while small ones still fit.
static bool check_room(const struct spool *spool, uint64_t size, struct error *err)
{
	if (spool->may_use_reserve)
		return true;
	if (!tally)
		return folder_check_room(spool->folder, size, err);
	tally->disk_room = folder_room(spool->folder);
	size += min_u64((tally->disk + spool_size(spool)) / 2, MAX_MARGIN);
	return size < tally->disk_room || folder_check_room(spool->folder, size, err);
}

static bool create_file(struct spool *spool, struct error *err)
{
	struct content *content = &spool->content;
	mkdirat(spool->folder->fd, SPOOL_FOLDER, 0700); // its name invites tidying away
	char *path =
		strdup(folder_path(spool->folder, SPOOL_FOLDER "/" SPOOL_PREFIX "XXXXXX").text);
	if (!path)
		return error_no_memory(err);
	content->fd = mkostemp(path, O_CLOEXEC);
	if (content->fd < 0) {
		error_from_errno(err, "cannot create a file in the data folder");
		err->code = ERR_IO;
		free(path);
		return false;
	}
	spool->path = path;
	content->in_file = true;
	content->file_size = content->memory.size;
	return true;
}

static bool fail_to_write(struct error *err)
{
	error_from_errno(err, "cannot write to the data folder");
	err->code = ERR_IO;
	return false;
}

// Some file systems report a failed write only here.
static bool close_file(struct content *content, struct error *err)
{
	int fd = content->fd;
	content->fd = -1;
	return fd < 0 || close(fd) == 0 || fail_to_write(err);
}

// A large file goes to the disk a little at a time. Left for one sync, it would hold up the commits
// of live crashes until all of it was written. That sync still reports any failure.
static void write_behind(struct spool *spool)
{
	uint64_t size = spool->content.file_size - spool->written_behind;
	if (size < WRITE_BEHIND_SIZE)
		return;
	sync_file_range(spool->content.fd, (off_t)spool->written_behind, (off_t)size,
			SYNC_FILE_RANGE_WRITE);
	spool->written_behind += size;
}

// Writes what is in memory, and then the data.
static bool write_out(struct spool *spool, struct bytes data, struct error *err)
{
	struct content *content = &spool->content;
	if (!check_room(spool, content->memory.size + data.size, err) ||
	    (!content->in_file && !create_file(spool, err)))
		return false;
	if (content->fd < 0)
		content->fd = open(spool->path, O_WRONLY | O_APPEND | O_CLOEXEC);
	content->file_size += data.size;
	bool ok =
		(content->fd >= 0 && file_write_all(content->fd, buffer_bytes(&content->memory)) &&
		 file_write_all(content->fd, data)) ||
		fail_to_write(err);
	buffer_deinit(&content->memory);
	if (ok)
		write_behind(spool);
	return ok && (!is_arriving() || close_file(content, err));
}

// The tally leaves this spool out, as it is being changed.
static bool stays_in_memory(const struct spool *spool, size_t more)
{
	uint64_t size = spool->content.memory.size + more;
	if (spool->content.in_file)
		return is_arriving() && size < SMALLEST_WRITE;
	if (size >= spool->memory_limit)
		return false;
	return !is_arriving() || !tally->is_memory_short || size < SMALLEST_WRITE ||
	       tally->memory + size < SCARCE_MEMORY_LIMIT;
}

static bool append(struct spool *spool, struct bytes data, struct error *err)
{
	struct content *content = &spool->content;
	if (!stays_in_memory(spool, data.size))
		return write_out(spool, data, err);
	buffer_append(&content->memory, data.data, data.size);
	content->file_size += content->in_file ? data.size : 0;
	return !content->memory.failed || error_no_memory(err);
}

bool spool_write(struct spool *spool, struct bytes data, struct error *err)
{
	uint64_t size = spool_size(spool);
	if (size < sizeof spool->head && data.size > 0)
		memcpy(spool->head + size, data.data,
		       min_u64(data.size, sizeof spool->head - size));
	if (!spool->is_unhashed)
		hasher_add(&spool->hasher, data);
	count(spool, -1);
	bool ok = append(spool, data, err);
	count(spool, 1);
	return ok;
}

static bool seal(struct spool *spool, struct error *err)
{
	struct content *content = &spool->content;
	if (!content->in_file && content->memory.size < spool->memory_limit)
		return true;
	bool is_written = content->in_file && content->memory.size == 0;
	return (is_written || write_out(spool, (struct bytes){ 0 }, err)) &&
	       close_file(content, err) && content_open(content, spool->path, err);
}

bool spool_finish(struct spool *spool, struct error *err)
{
	count(spool, -1);
	bool ok = (spool->is_unhashed || hasher_finish(&spool->hasher, &spool->sha256, err)) &&
		  seal(spool, err);
	count(spool, 1);
	return ok;
}

bool spool_install(struct spool *spool, const char *name, struct error *err)
{
	if (!folder_install(spool->folder, spool->content.fd, spool->path, name, err))
		return false;
	spool_disown(spool);
	return true;
}
