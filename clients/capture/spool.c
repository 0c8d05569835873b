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
#include <sys/syscall.h>
#include <time.h>

#define LOCK_PATIENCE_MS 2000
#define LOCK_POLL_MS 2
#define SEQUENCE_DIGITS 10
#define MAX_NUMBER UINT64_C(9999999999)
#define SHORTEST_CUT (64 * KIB)
#define STACK_NEVER_CUT (64 * KIB)
#define STACK_BELOW_SP (4 * KIB)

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
	const struct capture_process *process;
	int folder, file;
	struct entry entry; // as the file is named now
	uint64_t dropped;
	uint64_t cut_at;	   // the size from which the dump takes in no more memory
	bool is_cut;		   // whether it came to that
	uint64_t room_before_drop; // on the disk, when a dump last had to go for it
	bool has_dropped_for_disk;
};

// One pass of the writer over the process.
struct draft {
	struct deposit *deposit;
	int file;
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

static uint64_t size_of(int fd)
{
	struct stat file;
	return fstat(fd, &file) == 0 ? (uint64_t)file.st_size : 0;
}

// Fails for a file that is being written or sent.
static int open_idle(int folder, struct entry entry)
{
	int fd =
		openat(folder, name_of(entry).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || try_lock(fd))
		return fd;
	close(fd);
	return -1;
}

static bool drop(struct deposit *d, struct entry victim)
{
	int fd = open_idle(d->folder, victim);
	if (fd < 0)
		return false;
	bool gone = unlinkat(d->folder, name_of(victim).text, 0) == 0;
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

// What the disk would get back if drop_second_oldest went on to the end.
static uint64_t droppable_bytes(int folder)
{
	struct entry oldest = { 0 };
	step_to_next_dump(folder, &oldest);
	uint64_t bytes = 0;
	struct folder_reader reader;
	folder_reader_init(&reader, folder);
	for (struct entry entry; next_entry(&reader, &entry);) {
		int fd = entry.whole && is_older(oldest, entry) ? open_idle(folder, entry) : -1;
		if (fd < 0)
			continue;
		struct stat file;
		if (fstat(fd, &file) == 0)
			bytes += max_u64((uint64_t)file.st_size, (uint64_t)file.st_blocks * 512);
		close(fd);
	}
	return bytes;
}

// Returns whether anything had to go.
static bool make_room(struct deposit *d, const struct spool *spool, uint64_t size)
{
	for (bool dropped = false;; dropped = true) {
		struct census held = take_census(d->folder);
		bool fits = held.count < spool->max_count &&
			    add_saturating(held.bytes, size) <= spool->max_bytes;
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

// The writer leaves out what it cannot read, and takes the crashing stack first. So this makes a
// dump that is short and still well formed.
static size_t read_until_cut(void *context, uint64_t address, void *into, size_t size)
{
	const struct draft *draft = context;
	struct deposit *d = draft->deposit;
	const struct capture_process *process = d->process;
	uint64_t sp =
		capture_sp(process->cpu, &process->threads[process->crashing_thread].registers);
	if (address - (sp - STACK_BELOW_SP) < STACK_NEVER_CUT || size_of(draft->file) < d->cut_at)
		return process->memory.read(process->memory.context, address, into, size);
	d->is_cut = true;
	return 0;
}

static struct capture_annotation annotation_of(const char *key, const char *value)
{
	return (struct capture_annotation){ bytes_of_string(key), bytes_of_string(value) };
}

static bool write_draft(struct deposit *d, int file, uint64_t dropped)
{
	struct capture_process process = *d->process;
	size_t size = (process.annotation_count + 2) * sizeof *process.annotations;
	struct capture_annotation *annotations =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (annotations == MAP_FAILED)
		return false;
	for (size_t i = 0; i < process.annotation_count; i++)
		annotations[i] = process.annotations[i];
	process.annotations = annotations;
	char numeral[NUMERAL_SIZE];
	numeral_put(numeral, dropped, 10, 1);
	if (dropped > 0)
		annotations[process.annotation_count++] = annotation_of("spool_dropped", numeral);
	if (d->is_cut)
		annotations[process.annotation_count++] = annotation_of("spool_cut", "true");
	struct draft draft = { d, file };
	if (d->cut_at != UINT64_MAX)
		process.memory = (struct capture_memory){ read_until_cut, &draft };
	bool written = minidump_write(file, &process);
	int error = errno;
	munmap(annotations, size);
	errno = error;
	return written;
}

// To half of the room, so that the next crash finds some. Fails if it is as short as it gets.
static bool cut_shorter(struct deposit *d, uint64_t room)
{
	uint64_t before = d->cut_at;
	d->cut_at = max_u64(min_u64(before, room) / 2, SHORTEST_CUT);
	return d->cut_at < before;
}

// Written to memory, as the disk has no room to find out. A guess if that fails too.
static uint64_t measure_dump(struct deposit *d)
{
	int file = (int)syscall(SYS_memfd_create, "dump", MFD_CLOEXEC);
	if (file < 0)
		return SHORTEST_CUT;
	uint64_t size = write_draft(d, file, d->dropped + 1) ? size_of(file) : SHORTEST_CUT;
	close(file);
	return size;
}

// Nothing goes in vain: not if all would be too little, nor if the last to go gave nothing back.
static bool drop_for_disk(struct deposit *d, uint64_t room)
{
	if (d->has_dropped_for_disk && room <= d->room_before_drop)
		return false;
	d->has_dropped_for_disk = true;
	d->room_before_drop = room;
	return room + droppable_bytes(d->folder) >= measure_dump(d) && drop_second_oldest(d);
}

// A dump's size is known only once it is written, and what is dropped or cut for it changes what it
// says. Returns an errno, or 0.
static int write_until_it_fits(struct deposit *d, const struct spool *spool)
{
	for (;;) {
		bool says_cut = d->is_cut;
		if (start_file(d) && write_draft(d, d->file, d->dropped)) {
			uint64_t size = size_of(d->file);
			if (says_cut != d->is_cut ||
			    (size > spool->max_bytes && cut_shorter(d, spool->max_bytes)) ||
			    make_room(d, spool, size))
				continue;
			if (fsync(d->file) == 0 && rename_file(d, true))
				return 0;
		}
		int error = errno;
		if (error != ENOSPC && error != EDQUOT)
			return error;
		uint64_t room = size_of(d->file);
		if (!cut_shorter(d, room) && !drop_for_disk(d, room))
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
	struct deposit d = {
		.process = process,
		.folder = open_folder(spool->folder),
		.file = -1,
		.cut_at = UINT64_MAX,
	};
	if (d.folder < 0)
		return false;
	wait_for_lock(d.folder);
	d.entry.sequence = take_census(d.folder).last_sequence + 1;
	for (size_t i = 0; i < sizeof d.entry.tag; i++)
		d.entry.tag = d.entry.tag << 8 | process->report_id[i];
	drop_abandoned_parts(&d);
	struct spool limits = {
		.max_count = spool->max_count ?: SPOOL_DEFAULT_MAX_COUNT,
		.max_bytes = spool->max_bytes ?: SPOOL_DEFAULT_MAX_BYTES,
	};
	int error = write_until_it_fits(&d, &limits);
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
