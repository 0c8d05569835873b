// The names are all the bookkeeping that there is:
//
//      0000000042-9f3c01aa+7.dmp     the 42nd dump, which reports that 7 were dropped
//     .0000000043-5be0d217+0.part    one that is being written, or that never will be
//
// Whoever unlinks one of these takes over its count, plus one for the file itself. An unlink
// succeeds only once, so nothing is counted twice, with or without the lock on the folder. That
// lock only makes the order and the limits exact, which is why a writer can give up waiting for it.
#include "clients/capture/spool.h"

#include "clients/capture/folder_reader.h"
#include "clients/capture/numerals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define LOCK_PATIENCE_MS 2000
#define LOCK_POLL_MS 2
#define SEQUENCE_DIGITS 10
#define MAX_NUMBER UINT64_C(9999999999)

// From <stdio.h>, the rest of which has no place in a signal handler.
int renameat(int from_folder, const char *from, int to_folder, const char *to);

struct entry {
	uint64_t sequence;
	uint32_t tag; // from the report's id, so that a name never comes back as another dump's
	uint64_t dropped;
	bool whole;
};

struct name {
	char text[SPOOL_NAME_SIZE];
};

struct census {
	uint64_t count, bytes; // of whole dumps
	uint64_t last_sequence;
};

struct deposit {
	int folder, file;
	struct entry entry; // as the file is named now
	uint64_t dropped;
};

static struct name name_of(struct entry entry)
{
	struct name name;
	char *end = stpcpy(name.text, entry.whole ? "" : ".");
	end = numeral_put(end, min_u64(entry.sequence, MAX_NUMBER), 10, SEQUENCE_DIGITS);
	end = numeral_put(stpcpy(end, "-"), entry.tag, 16, 2 * sizeof entry.tag);
	end = numeral_put(stpcpy(end, "+"), min_u64(entry.dropped, MAX_NUMBER), 10, 1);
	stpcpy(end, entry.whole ? ".dmp" : ".part");
	return name;
}

// Only what name_of could have made is ours. Other files in the folder are left alone.
static bool parse_name(const char *name, struct entry *entry)
{
	entry->whole = *name != '.';
	const char *at = name + !entry->whole;
	entry->sequence = numeral_take(&at, 10);
	at += *at == '-';
	entry->tag = (uint32_t)numeral_take(&at, 16);
	at += *at == '+';
	entry->dropped = numeral_take(&at, 10);
	return strcmp(name, name_of(*entry).text) == 0;
}

static bool next_entry(struct folder_reader *reader, struct entry *entry)
{
	for (const char *name; (name = folder_reader_next(reader));)
		if (parse_name(name, entry))
			return true;
	return false;
}

static bool is_older(struct entry a, struct entry b)
{
	return a.sequence != b.sequence ? a.sequence < b.sequence : a.tag < b.tag;
}

static struct census take_census(int folder)
{
	struct census census = { 0 };
	struct folder_reader reader;
	folder_reader_init(&reader, folder);
	for (struct entry entry; next_entry(&reader, &entry);) {
		census.last_sequence = max_u64(census.last_sequence, entry.sequence);
		struct stat file;
		if (entry.whole &&
		    fstatat(folder, name_of(entry).text, &file, AT_SYMLINK_NOFOLLOW) == 0) {
			census.count++;
			census.bytes = add_saturating(census.bytes, (uint64_t)file.st_size);
		}
	}
	return census;
}

// Moves `cursor` to the oldest dump that is newer than it.
static bool step_to_next_dump(int folder, struct entry *cursor)
{
	struct entry after = *cursor;
	bool found = false;
	struct folder_reader reader;
	folder_reader_init(&reader, folder);
	for (struct entry entry; next_entry(&reader, &entry);) {
		if (entry.whole && is_older(after, entry) && (!found || is_older(entry, *cursor))) {
			*cursor = entry;
			found = true;
		}
	}
	return found;
}

// On a file system that has no locks, nobody is in the way.
static bool try_lock(int fd)
{
	return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static void wait_for_lock(int fd)
{
	for (int waited = 0; !try_lock(fd) && waited < LOCK_PATIENCE_MS; waited += LOCK_POLL_MS)
		nanosleep(&(struct timespec){ .tv_nsec = LOCK_POLL_MS * 1000000L }, NULL);
}

// Spares a file that is being written or sent.
static bool drop(struct deposit *d, struct entry victim)
{
	struct name name = name_of(victim);
	int fd = openat(d->folder, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool gone = try_lock(fd) && unlinkat(d->folder, name.text, 0) == 0;
	close(fd);
	if (gone)
		d->dropped += victim.dropped + 1;
	return gone;
}

static void drop_abandoned_parts(struct deposit *d)
{
	struct folder_reader reader;
	folder_reader_init(&reader, d->folder);
	for (struct entry entry; next_entry(&reader, &entry);)
		if (!entry.whole)
			drop(d, entry);
}

static bool drop_second_oldest(struct deposit *d)
{
	struct entry cursor = { 0 };
	step_to_next_dump(d->folder, &cursor);
	while (step_to_next_dump(d->folder, &cursor))
		if (drop(d, cursor))
			return true;
	return false;
}

// Returns whether anything had to go.
static bool make_room(struct deposit *d, const struct spool *spool, uint64_t size)
{
	uint64_t max_count = spool->max_count ? spool->max_count : SPOOL_DEFAULT_MAX_COUNT;
	uint64_t max_bytes = spool->max_bytes ? spool->max_bytes : SPOOL_DEFAULT_MAX_BYTES;
	for (bool dropped = false;; dropped = true) {
		struct census held = take_census(d->folder);
		bool fits = held.count < max_count && add_saturating(held.bytes, size) <= max_bytes;
		if (fits || !drop_second_oldest(d))
			return dropped;
	}
}

static bool rename_file(struct deposit *d, bool whole)
{
	struct entry next = { d->entry.sequence, d->entry.tag, d->dropped, whole };
	if (renameat(d->folder, name_of(d->entry).text, d->folder, name_of(next).text) != 0)
		return false;
	d->entry = next;
	return true;
}

// Leaves an empty part, whose name has the count in case this process is killed.
static bool start_file(struct deposit *d)
{
	if (d->file >= 0)
		return ftruncate(d->file, 0) == 0 && rename_file(d, false);
	d->entry.dropped = d->dropped;
	d->file = openat(d->folder, name_of(d->entry).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			 0600);
	if (d->file >= 0)
		try_lock(d->file);
	return d->file >= 0;
}

static bool write_with_count(int fd, const struct capture_process *process, uint64_t dropped)
{
	if (dropped == 0)
		return minidump_write(fd, process);
	size_t count = process->annotation_count;
	size_t size = (count + 1) * sizeof *process->annotations;
	struct capture_annotation *annotations =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (annotations == MAP_FAILED)
		return false;
	char numeral[NUMERAL_SIZE];
	numeral_put(numeral, dropped, 10, 1);
	for (size_t i = 0; i < count; i++)
		annotations[i] = process->annotations[i];
	annotations[count] = (struct capture_annotation){ bytes_of_string("spool_dropped"),
							  bytes_of_string(numeral) };
	struct capture_process counted = *process;
	counted.annotations = annotations;
	counted.annotation_count = count + 1;
	bool written = minidump_write(fd, &counted);
	int error = errno;
	munmap(annotations, size);
	errno = error;
	return written;
}

// A dump's size is known only once it is written, and what is dropped for it changes what it says.
// Returns an errno, or 0.
static int write_until_it_fits(struct deposit *d, const struct spool *spool,
			       const struct capture_process *process)
{
	for (;;) {
		struct stat file;
		if (start_file(d) && write_with_count(d->file, process, d->dropped) &&
		    fstat(d->file, &file) == 0) {
			if (make_room(d, spool, (uint64_t)file.st_size))
				continue;
			if (fsync(d->file) == 0 && rename_file(d, true))
				return 0;
		}
		int error = errno;
		if ((error != ENOSPC && error != EDQUOT) || !drop_second_oldest(d))
			return error;
	}
}

static int open_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t size = strlen(path);
	if (fd >= 0 || errno != ENOENT || size >= PATH_MAX)
		return fd;
	char parent[PATH_MAX] = "";
	for (size_t i = 0; i < size; i++) {
		parent[i] = path[i];
		if (path[i] == '/' && path[i + 1] != '/' && path[i + 1] != '\0')
			mkdir(parent, 0755);
	}
	if (mkdir(path, 0700) != 0 && errno != EEXIST)
		return -1;
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool spool_write(const struct spool *spool, const struct capture_process *process,
		 char name[SPOOL_NAME_SIZE])
{
	struct deposit d = { .folder = open_folder(spool->folder), .file = -1 };
	if (d.folder < 0)
		return false;
	wait_for_lock(d.folder);
	d.entry.sequence = take_census(d.folder).last_sequence + 1;
	for (size_t i = 0; i < sizeof d.entry.tag; i++)
		d.entry.tag = d.entry.tag << 8 | process->report_id[i];
	drop_abandoned_parts(&d);
	make_room(&d, spool, 0);
	int error = write_until_it_fits(&d, spool, process);
	if (error)
		start_file(&d); // for the next writer to count
	if (d.file >= 0)
		close(d.file);
	fsync(d.folder);
	close(d.folder);
	stpcpy(name, name_of(d.entry).text);
	errno = error;
	return error == 0;
}
