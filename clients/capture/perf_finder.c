#include "clients/capture/perf_finder.h"

#include "clients/capture/machine.h"
#include "clients/capture/numerals.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CLOCK_SLACK 2	 // seconds
#define DYING_SECONDS 60 // for which a process's time of death may be too early

struct finder {
	const struct capture_process *process;
	char folder[sizeof "/proc/" + NUMERAL_SIZE]; // the process's; it may be gone
	char path[PATH_MAX];
};

// Anyone may write to /tmp, and process ids come round again.
static bool is_the_processes_own(const struct finder *f, const struct stat *file)
{
	struct stat folder;
	bool is_owned = file->st_uid == 0 || file->st_uid == geteuid() ||
			(stat(f->folder, &folder) == 0 && file->st_uid == folder.st_uid);
	int64_t end = f->process->time ?: time(NULL);
	int64_t start = f->process->uptime_ms ? end - (int64_t)(f->process->uptime_ms / 1000) : 0;
	return S_ISREG(file->st_mode) && is_owned && file->st_mtime >= start - CLOCK_SLACK &&
	       file->st_mtime <= end + DYING_SECONDS;
}

// The process may have a root of its own. The path is tried there, and failing that in ours.
static bool map_file(struct finder *f, struct bytes path, struct bytes *contents)
{
	char *own = stpcpy(stpcpy(f->path, f->folder), "/root");
	if (path.size >= (size_t)(f->path + sizeof f->path - own))
		return false;
	bool has_root = access(f->path, X_OK) == 0;
	*(char *)mempcpy(own, path.data, path.size) = '\0';
	int fd = open(has_root ? f->path : own,
		      O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
	if (fd < 0)
		return false;
	struct stat file;
	void *data = MAP_FAILED;
	if (fstat(fd, &file) == 0 && is_the_processes_own(f, &file) &&
	    (uint64_t)file.st_size <= SIZE_MAX)
		data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (data != MAP_FAILED)
		*contents = (struct bytes){ data, (size_t)file.st_size };
	return data != MAP_FAILED;
}

// In a container, a process knows itself by the last of the ids that its status lists.
static uint64_t innermost_pid(struct finder *f)
{
	char path[sizeof f->folder + sizeof "/status"];
	stpcpy(stpcpy(path, f->folder), "/status");
	for (struct bytes rest = machine_read_file(path, f->path, sizeof f->path); rest.size > 0;) {
		struct bytes line = bytes_take_until(&rest, '\n'), id = { 0 };
		if (!bytes_start_with(line, "NSpid:"))
			continue;
		while (line.size > 0)
			id = bytes_take_until(&line, '\t');
		return numeral_parse(id, 10);
	}
	return f->process->pid;
}

static bool map_perf_map(struct finder *f, struct bytes *contents)
{
	char path[sizeof "/tmp/perf-.map" + NUMERAL_SIZE];
	stpcpy(numeral_put(stpcpy(path, "/tmp/perf-"), innermost_pid(f), 10, 1), ".map");
	return map_file(f, bytes_of_string(path), contents);
}

// A JIT maps its jitdump, just so that perf can find it there.
static bool map_jitdump(struct finder *f, const struct address_space *space, struct bytes *contents)
{
	for (size_t i = 0; i < space->mapping_count; i++) {
		struct bytes path = space->mappings[i].path, name = { 0 };
		if (!bytes_start_with(path, "/") ||
		    bytes_without_suffix(path, ".dump").size == path.size)
			continue;
		for (struct bytes rest = path; rest.size > 0;)
			name = bytes_take_until(&rest, '/');
		if (bytes_start_with(name, "jit-"))
			return map_file(f, path, contents);
	}
	return false;
}

size_t perf_finder_map(const struct capture_process *process, const struct address_space *space,
		       struct bytes files[PERF_FINDER_MOST])
{
	struct finder f = { .process = process };
	numeral_put(stpcpy(f.folder, "/proc/"), process->pid, 10, 1);
	size_t count = map_perf_map(&f, files);
	return count + map_jitdump(&f, space, files + count);
}

void perf_finder_unmap(const struct bytes *files, size_t count)
{
	for (size_t i = 0; i < count; i++)
		munmap((void *)files[i].data, files[i].size);
}
