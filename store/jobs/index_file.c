#include "store/jobs/index_file.h"

#include "base/cursor.h"
#include "base/file.h"

#include <endian.h>
#include <libdeflate.h>
#include <unistd.h>

#define MAX_MAPPED_INDEXES 4096
#define MAX_MAPPED_SIZE (16 * GIB)
#define CHECKSUM_SIZE 4

bool index_file_write(int fd, struct bytes index, struct error *err)
{
	uint32_t checksum = htole32(libdeflate_crc32(0, index.data, index.size));
	struct bytes trailer = { (const uint8_t *)&checksum, CHECKSUM_SIZE };
	return (file_write_all(fd, index) && file_write_all(fd, trailer)) ||
	       error_from_errno(err, "cannot write an index");
}

// It is not mapped, as a sector that cannot be read would then be fatal.
bool index_file_is_whole(int fd, uint64_t size)
{
	uint8_t piece[128 * KIB];
	uint32_t checksum = 0, stored;
	uint64_t end = size - min_u64(size, CHECKSUM_SIZE);
	for (uint64_t at = 0; at < end;) {
		ssize_t got = pread(fd, piece, min_u64(end - at, sizeof piece), (off_t)at);
		if (got <= 0)
			return false;
		checksum = libdeflate_crc32(checksum, piece, (size_t)got);
		at += (uint64_t)got;
	}
	return end > 0 && pread(fd, &stored, sizeof stored, (off_t)end) == sizeof stored &&
	       le32toh(stored) == checksum;
}

static struct index *open_checked(struct bytes file, struct error *err)
{
	struct cursor c = cursor_over(file, false);
	struct bytes body = cursor_bytes(&c, file.size - CHECKSUM_SIZE);
	uint32_t checksum = cursor_u32(&c);
	struct index *index = NULL;
	err->code = ERR_MALFORMED;
	if (!c.failed && checksum == libdeflate_crc32(0, body.data, body.size))
		index = unspool_open_index(body, err);
	if (!index && err->code != ERR_NO_MEMORY)
		error_set(err, ERR_MALFORMED, "an index is damaged");
	return index;
}

bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void release(struct mapped_index *entry)
{
	if (entry->index)
		unspool_close_index(entry->index);
	file_unmap(&entry->bytes);
}

// Of the first entry that has that inode or a higher one.
static size_t position_of(const struct index_cache *cache, ino_t inode)
{
	size_t low = 0;
	for (size_t high = cache->entries.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (cache->entries.items[middle].file.st_ino < inode)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool insert(struct index_cache *cache, size_t position, struct mapped_index entry)
{
	size_t later = cache->entries.count - position;
	if (!vector_push(&cache->entries, entry))
		return false;
	struct mapped_index *place = &cache->entries.items[position];
	memmove(place + 1, place, later * sizeof *place);
	*place = entry;
	cache->mapped_size += entry.bytes.size;
	return true;
}

const struct index *index_cache_get(struct index_cache *cache, int fd, struct error *err)
{
	struct mapped_index fresh = { .last_use = ++cache->uses };
	if (!file_status(fd, &fresh.file)) {
		error_from_errno(err, "cannot read an index");
		return NULL;
	}
	size_t position = position_of(cache, fresh.file.st_ino);
	for (; position < cache->entries.count; position++) {
		struct mapped_index *entry = &cache->entries.items[position];
		if (entry->file.st_ino != fresh.file.st_ino)
			break;
		if (is_same_file(&entry->file, &fresh.file)) {
			entry->last_use = fresh.last_use;
			return entry->index;
		}
	}
	if (file_map_fd(fd, &fresh.bytes, err))
		fresh.index = open_checked(fresh.bytes, err);
	if (fresh.index && (insert(cache, position, fresh) || error_no_memory(err)))
		return fresh.index;
	release(&fresh);
	return NULL;
}

static int most_recent_first(const void *a, const void *b)
{
	return COMPARE(((const struct mapped_index *)b)->last_use,
		       ((const struct mapped_index *)a)->last_use);
}

static int by_inode(const void *a, const void *b)
{
	return COMPARE(((const struct mapped_index *)a)->file.st_ino,
		       ((const struct mapped_index *)b)->file.st_ino);
}

static bool is_fuller_than(const struct index_cache *cache, unsigned quarters)
{
	return cache->entries.count > MAX_MAPPED_INDEXES / 4 * quarters ||
	       cache->mapped_size > MAX_MAPPED_SIZE / 4 * quarters;
}

// It makes room for many, so that the sorting is seldom done.
bool index_cache_trim(struct index_cache *cache)
{
	if (!is_fuller_than(cache, 4))
		return false;
	vector_sort(&cache->entries, most_recent_first);
	for (; is_fuller_than(cache, 3); cache->entries.count--) {
		struct mapped_index *oldest = vector_last(&cache->entries);
		cache->mapped_size -= oldest->bytes.size;
		release(oldest);
	}
	vector_sort(&cache->entries, by_inode);
	return true;
}
