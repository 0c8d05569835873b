// Preloaded into a server, it journals what is asked of the disk under $DISK_FOLDER and what is
// said to clients, in one order, and fails writes and syncs on demand. disk_kit.py has the other
// side.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_SAID 4096
#define MAX_INODES 16384

enum event {
	WROTE,
	RESIZED,
	LISTED,
	SYNC_BEGAN,
	SYNC_ENDED,
	SYNC_FAILED,
	SAID
};

enum operation {
	WRITING = 1,
	SYNCING = 2,
	THEN_WRITING = 4,	 // after the first failure, and without leaving anything
	SYNCING_THE_CATALOG = 8, // and not its log
};

// Shared with the test.
static struct {
	int32_t operations, cause;
	int32_t spared; // before the first failure
	int32_t failures_left, failures;
} * fault;

static const char *folder;
static int journal = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void start(void)
{
	folder = getenv("DISK_FOLDER");
	const char *path = getenv("DISK_JOURNAL"), *shared = getenv("DISK_FAULT");
	if (!folder || !shared)
		abort();
	if (path)
		journal = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	int fd = open(shared, O_RDWR);
	fault = mmap(NULL, sizeof *fault, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

// These are called with the lock held.

static void note(enum event event, uint64_t inode, uint64_t number, const void *data, size_t size)
{
	uint64_t head[] = { event, inode, number, size };
	struct iovec pieces[] = { { head, sizeof head }, { (void *)data, size } };
	if (journal >= 0 && syscall(SYS_writev, journal, pieces, 2) != (long)(sizeof head + size))
		abort();
}

// The journal knows a file by its inode, so it holds each open to keep the number from being
// reused.
static void hold(uint64_t inode, int parent, const char *name)
{
	static uint64_t held[MAX_INODES];
	size_t at = inode % MAX_INODES;
	while (held[at] && held[at] != inode)
		at = (at + 1) % MAX_INODES;
	if (!held[at] && journal >= 0 && openat(parent, name, O_PATH | O_CLOEXEC) >= 0)
		held[at] = inode;
}

static void note_listing(int parent, const char *name)
{
	int fd = journal < 0 ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return;
	char *text;
	size_t size;
	FILE *lines = open_memstream(&text, &size);
	DIR *listing = fdopendir(fd);
	for (struct dirent *entry; (entry = readdir(listing));) {
		if (entry->d_name[0] == '.')
			continue;
		hold(entry->d_ino, fd, entry->d_name);
		fprintf(lines, "%ju %d %s\n", (uintmax_t)entry->d_ino, entry->d_type == DT_DIR,
			entry->d_name);
	}
	closedir(listing);
	fclose(lines);
	note(LISTED, status.st_ino, 0, text, size);
	free(text);
}

// If so, it has taken the lock.
static bool is_watched(int fd, struct stat *status)
{
	char link[32], path[PATH_MAX] = "";
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	if (!folder || readlink(link, path, sizeof path - 1) < 0 ||
	    strncmp(path, folder, strlen(folder)) != 0 || fstat(fd, status) != 0)
		return false;
	pthread_mutex_lock(&lock);
	hold(status->st_ino, AT_FDCWD, link);
	return true;
}

static bool is_to_fail(enum operation operation)
{
	if (!(fault->operations & (int32_t)operation) || fault->failures_left == 0 ||
	    fault->spared-- > 0)
		return false;
	fault->failures_left--;
	fault->failures++;
	if (fault->operations & THEN_WRITING)
		fault->operations |= WRITING;
	return true;
}

static long unlock_and_return(long result, int cause)
{
	pthread_mutex_unlock(&lock);
	errno = cause;
	return result;
}

// An offset of -1 is the file's own. A write that fails leaves the first half of itself behind.
static ssize_t write_file(int fd, const struct stat *file, const void *data, size_t size,
			  off_t offset)
{
	bool fails = is_to_fail(WRITING);
	size = !fails ? size : fault->operations & THEN_WRITING ? 0 : size / 2;
	long done = offset < 0 ? syscall(SYS_write, fd, data, size)
			       : syscall(SYS_pwrite64, fd, data, size, offset);
	int cause = fails ? fault->cause : errno;
	if (done > 0)
		note(WROTE, file->st_ino,
		     (uint64_t)(offset < 0 ? lseek(fd, 0, SEEK_CUR) - done : offset), data,
		     (size_t)done);
	return unlock_and_return(fails ? -1 : done, cause);
}

// Before it is said, as the client may act on it at once.
static void overhear(int fd, const void *data, size_t size)
{
	struct stat status;
	if (journal < 0 || fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode))
		return;
	pthread_mutex_lock(&lock);
	note(SAID, 0, 0, data, size < MAX_SAID ? size : MAX_SAID);
	pthread_mutex_unlock(&lock);
}

ssize_t write(int fd, const void *buf, size_t n)
{
	struct stat file;
	if (is_watched(fd, &file))
		return write_file(fd, &file, buf, n, -1);
	overhear(fd, buf, n);
	return syscall(SYS_write, fd, buf, n);
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
	for (int i = 0; i < count; i++)
		overhear(fd, iovec[i].iov_base, iovec[i].iov_len);
	return syscall(SYS_writev, fd, iovec, count);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	struct stat file;
	return is_watched(fd, &file) ? write_file(fd, &file, buf, n, offset)
				     : syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	return pwrite64(fd, buf, n, offset);
}

int ftruncate64(int fd, off64_t length)
{
	struct stat file;
	if (!is_watched(fd, &file))
		return (int)syscall(SYS_ftruncate, fd, length);
	long result = syscall(SYS_ftruncate, fd, length);
	int cause = errno;
	if (result == 0)
		note(RESIZED, file.st_ino, (uint64_t)length, NULL, 0);
	return (int)unlock_and_return(result, cause);
}

int ftruncate(int fd, off_t length)
{
	return ftruncate64(fd, length);
}

static bool is_the_catalog(const struct stat *file)
{
	char path[PATH_MAX];
	struct stat catalog;
	snprintf(path, sizeof path, "%s/catalog.db", folder);
	return stat(path, &catalog) == 0 && catalog.st_ino == file->st_ino;
}

// The real disk is not asked, as only the journal's is ever cut off. The pause lets other threads
// run ahead of a sync, if anything allows them to.
int fsync(int fd)
{
	struct stat file;
	if (!is_watched(fd, &file))
		return (int)syscall(SYS_fsync, fd);
	if (S_ISDIR(file.st_mode))
		note_listing(fd, ".");
	note(SYNC_BEGAN, file.st_ino, (uint64_t)gettid(), NULL, 0);
	pthread_mutex_unlock(&lock);
	usleep(1000);
	pthread_mutex_lock(&lock);
	bool fails =
		is_to_fail(SYNCING) || (is_the_catalog(&file) && is_to_fail(SYNCING_THE_CATALOG));
	note(fails ? SYNC_FAILED : SYNC_ENDED, file.st_ino, (uint64_t)gettid(), NULL, 0);
	return (int)unlock_and_return(fails ? -1 : 0, fault->cause);
}

int fdatasync(int fildes)
{
	return fsync(fildes);
}

// A change of names may reach the disk at any time, and so before what it should have waited for.
static int note_parent(long result, int base, const char *path)
{
	if (result != 0 || strstr(path, "/tmp/unspool-"))
		return (int)result;
	char copy[PATH_MAX];
	snprintf(copy, sizeof copy, "%s", path);
	pthread_mutex_lock(&lock);
	note_listing(base, dirname(copy));
	return (int)unlock_and_return(0, 0);
}

int unlinkat(int fd, const char *name, int flag)
{
	return note_parent(syscall(SYS_unlinkat, fd, name, flag), fd, name);
}

int unlink(const char *name)
{
	return unlinkat(AT_FDCWD, name, 0);
}

int rename(const char *old, const char *new)
{
	return note_parent(syscall(SYS_renameat2, AT_FDCWD, old, AT_FDCWD, new, 0), AT_FDCWD, new);
}
