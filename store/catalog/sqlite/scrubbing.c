// The layout of pages is that of https://sqlite.org/fileformat2.html.
#include "store/catalog/sqlite/scrubbing.h"

#include "base/cursor.h"
#include "store/catalog/sqlite/layer.h"
#include "store/catalog/sqlite/resyncing.h"

#include <pthread.h>
#include <stdlib.h>

#define MIN_PAGE_SIZE 512
#define MAX_PAGE_SIZE 65536
#define LARGEST_ROOT_OFFSET 52 // in the file's header; the field is 0 if there are no pointer maps
#define MAP_ENTRY_SIZE 5
#define LOCK_BYTE_OFFSET GIB

enum page_type {
	INDEX_INTERIOR = 2,
	TABLE_INTERIOR = 5,
	INDEX_LEAF = 10,
	TABLE_LEAF = 13,
};

static int cover(struct overlay *overlay, const char *path);
static struct layer layer = {
	.name = "scrubbing",
	.kinds = SQLITE_OPEN_MAIN_DB,
	.overlay_size = sizeof(struct overlay),
	.cover = cover,
};

struct gap {
	size_t start, end;
};

// Between a tree page's pointers and its cells. Other pages may seem to have one.
static struct gap gap_in(struct bytes page)
{
	struct cursor c = cursor_over(page, true);
	uint8_t type = cursor_u8(&c);
	bool is_leaf = type == INDEX_LEAF || type == TABLE_LEAF;
	cursor_u16(&c); // the first free block, which secure_delete has zeroed
	size_t start = (is_leaf ? 8 : 12) + 2 * (size_t)cursor_u16(&c);
	size_t end = cursor_u16(&c) ?: MAX_PAGE_SIZE;
	bool has_one = (is_leaf || type == INDEX_INTERIOR || type == TABLE_INTERIOR) &&
		       start < end && end <= page.size;
	return has_one ? (struct gap){ start, end } : (struct gap){ 0 };
}

static bool is_pointer_map(sqlite3_file *file, uint64_t number, uint64_t page_size)
{
	uint64_t stride = page_size / MAP_ENTRY_SIZE + 1;
	uint64_t map = (number - 2) / stride * stride + 2;
	if (number != map + (map == LOCK_BYTE_OFFSET / page_size + 1))
		return false;
	uint8_t header[LARGEST_ROOT_OFFSET + 4];
	return file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK ||
	       header[0] == 0 || memcmp(header + LARGEST_ROOT_OFFSET, "\0\0\0", 4) != 0;
}

// Overflow and free-list pages start with a page number, whose top byte could pass for a type in a
// file of 2^25 pages. The margin is for pages that are still in the log.
static bool is_surely_a_tree(sqlite3_file *file, struct bytes page, uint64_t number)
{
	sqlite3_int64 file_size;
	return file->pMethods->xFileSize(file, &file_size) == SQLITE_OK &&
	       (uint64_t)file_size / page.size < (uint64_t)(page.data[0] - 1) << 24 &&
	       !is_pointer_map(file, number, page.size);
}

// Empty if there is nothing to zero. The first page holds only the schema.
static struct gap dirty_gap(sqlite3_file *file, struct bytes page, uint64_t offset)
{
	if (page.size < MIN_PAGE_SIZE || offset == 0 || offset % page.size != 0)
		return (struct gap){ 0 };
	struct gap gap = gap_in(page);
	const uint8_t *at = page.data + gap.start;
	bool is_dirty = gap.end && (*at || memcmp(at, at + 1, gap.end - gap.start - 1) != 0);
	return is_dirty && is_surely_a_tree(file, page, offset / page.size + 1) ? gap
										: (struct gap){ 0 };
}

static int write_scrubbed(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	const sqlite3_io_methods *lower = layer_overlay(&layer, file)->lower;
	struct gap gap = dirty_gap(file, (struct bytes){ data, (size_t)size }, (uint64_t)offset);
	if (!gap.end)
		return lower->xWrite(file, data, size, offset);
	uint8_t *copy = malloc((size_t)size);
	if (!copy)
		return SQLITE_IOERR_NOMEM;
	memcpy(copy, data, (size_t)size);
	memset(copy + gap.start, 0, gap.end - gap.start);
	int status = lower->xWrite(file, copy, size, offset);
	free(copy);
	return status;
}

static int cover(struct overlay *overlay, const char *path)
{
	(void)path;
	overlay->methods.xWrite = write_scrubbed;
	return SQLITE_OK;
}

static void register_layer(void)
{
	layer_register(&layer, resyncing_vfs());
}

const char *scrubbing_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_layer);
	return layer.name;
}

// Only unused bytes change, so a write that is torn does no harm.
int scrub_whole_file(sqlite3 *handle, int page_size)
{
	sqlite3_file *file;
	sqlite3_int64 size = 0;
	uint8_t page[MAX_PAGE_SIZE];
	int status = sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
	if (status != SQLITE_OK || !file->pMethods) // a database in memory has no file
		return status;
	status = file->pMethods->xFileSize(file, &size);
	for (sqlite3_int64 at = 0; status == SQLITE_OK && at + page_size <= size; at += page_size) {
		status = file->pMethods->xRead(file, page, page_size, at);
		if (status == SQLITE_OK &&
		    dirty_gap(file, (struct bytes){ page, (size_t)page_size }, (uint64_t)at).end)
			status = write_scrubbed(file, page, page_size, at);
	}
	return status ?: file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
}
