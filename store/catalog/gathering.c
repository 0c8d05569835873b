// The layout of the log is that of https://sqlite.org/fileformat2.html.
#include "store/catalog/gathering.h"

#include "base/bytes.h"
#include "store/catalog/scrubbing.h"

#include <pthread.h>

#define FRAME_HEADER_SIZE 24
#define COMMIT_MARK_OFFSET 4 // in that: four bytes, which are 0 except in a commit's last frame
#define MAX_WRITE_SIZE (127 * KIB) // SQLite's own layer takes less than 128

// Lies behind the lower layers' state for the file, whose methods then point here.
struct overlay {
	sqlite3_io_methods methods;
	const sqlite3_io_methods *lower;
};

// Frames that follow each other in the log.
struct run {
	sqlite3_int64 offset;
	size_t size;
	uint8_t data[MAX_WRITE_SIZE];
};

static sqlite3_vfs vfs, *lower_vfs;
static _Thread_local struct run *gathered;

static const sqlite3_io_methods *lower(const sqlite3_file *file)
{
	return ((const struct overlay *)file->pMethods)->lower;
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

static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *file, int flags,
		     int *granted)
{
	(void)self;
	int status = lower_vfs->xOpen(lower_vfs, name, file, flags, granted);
	if (status != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
		return status;
	struct overlay *overlay = (void *)((char *)file + lower_vfs->szOsFile);
	*overlay = (struct overlay){ *file->pMethods, file->pMethods };
	overlay->methods.xWrite = write_log;
	overlay->methods.xRead = read_log;
	file->pMethods = &overlay->methods;
	return SQLITE_OK;
}

static void register_vfs(void)
{
	const char *lower_name = scrubbing_vfs();
	lower_vfs = lower_name ? sqlite3_vfs_find(lower_name) : NULL;
	if (!lower_vfs)
		return; // and so opening fails
	vfs = *lower_vfs;
	vfs.zName = "gathering";
	vfs.szOsFile += sizeof(struct overlay);
	vfs.xOpen = open_file;
	sqlite3_vfs_register(&vfs, false);
}

const char *gathering_vfs(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_vfs);
	return vfs.zName;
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
