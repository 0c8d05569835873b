// The layout of the log is that of https://sqlite.org/fileformat2.html.
#include "store/catalog/sqlite/gathering.h"

#include "store/catalog/sqlite/layer.h"
#include "store/catalog/sqlite/scrubbing.h"

#include <pthread.h>

#define FRAME_HEADER_SIZE 24
#define COMMIT_MARK_OFFSET 4 // in that: four bytes, which are 0 except in a commit's last frame
#define MAX_WRITE_SIZE (127 * KIB) // SQLite's own layer takes less than 128

// Frames that follow each other in the log.
struct run {
	sqlite3_int64 offset;
	size_t size;
	uint8_t data[MAX_WRITE_SIZE];
};

static int cover(struct overlay *overlay, const char *path);
static struct layer layer = {
	.name = "gathering",
	.kinds = SQLITE_OPEN_WAL,
	.overlay_size = sizeof(struct overlay),
	.cover = cover,
};
static _Thread_local struct run *gathered;

static const sqlite3_io_methods *lower(const sqlite3_file *file)
{
	return layer_overlay(&layer, file)->lower;
}

static int flush(sqlite3_file *file)
{
	if (!gathered || gathered->size == 0)
		return SQLITE_OK;
	int size = (int)gathered->size;
	gathered->size = 0;
	return lower(file)->xWrite(file, gathered->data, size, gathered->offset);
}

static bool is_header(struct bytes write, bool of_last_frame)
{
	return write.size == FRAME_HEADER_SIZE &&
	       (memcmp(write.data + COMMIT_MARK_OFFSET, "\0\0\0", 4) != 0) == of_last_frame;
}

// Only the header of a frame that is not the last starts a run. So the last frame goes straight
// through, after all the others, and any failure fails the commit before a reader can know of it.
static int write_log(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	struct bytes write = { data, (size_t)size };
	struct run *run = gathered;
	if (!run)
		return lower(file)->xWrite(file, data, size, offset);
	bool continues = run->size > 0 && offset == run->offset + (sqlite3_int64)run->size &&
			 write.size <= sizeof run->data - run->size;
	int status = continues ? SQLITE_OK : flush(file);
	if (status != SQLITE_OK)
		return status;
	if (!continues && !is_header(write, false))
		return lower(file)->xWrite(file, data, size, offset);
	run->offset = continues ? run->offset : offset;
	memcpy(run->data + run->size, write.data, write.size);
	run->size += write.size;
	return is_header(write, true) ? flush(file) : SQLITE_OK;
}

static int read_log(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
	return flush(file) ?: lower(file)->xRead(file, data, size, offset);
}

static int cover(struct overlay *overlay, const char *path)
{
	(void)path;
	overlay->methods.xWrite = write_log;
	overlay->methods.xRead = read_log;
	return SQLITE_OK;
}

static void register_layer(void)
{
	layer_register(&layer, scrubbing_vfs());
}

const char *gathering_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_layer);
	return layer.name;
}

// What is left over belongs to a commit that failed.
int step_gathering(sqlite3_stmt *commit)
{
	struct run run;
	run.size = 0;
	gathered = &run;
	int status = sqlite3_step(commit);
	gathered = NULL;
	return status;
}
