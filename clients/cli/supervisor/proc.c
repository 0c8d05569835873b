#include "clients/cli/supervisor/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int proc_open(pid_t tid, const char *name)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

bool proc_read(pid_t tid, const char *name, size_t limit, struct buffer *into, struct error *err)
{
	int fd = proc_open(tid, name);
	ssize_t size = fd < 0 ? -1 : 1;
	while (size > 0 && limit > 0) {
		uint8_t chunk[4 * KIB];
		size = read(fd, chunk, min_u64(sizeof chunk, limit));
		if (size > 0) {
			buffer_append(into, chunk, (size_t)size);
			limit -= (size_t)size;
		}
	}
	bool ok = size >= 0 || error_from_errno(err, "cannot read /proc/%d/%s", tid, name);
	if (fd >= 0)
		close(fd);
	return ok && (!into->failed || error_no_memory(err));
}

// Whether the signal is in any of the named sets. The newline in a name keeps a thread's own name,
// in which the kernel escapes newlines, from passing for one.
static bool is_in_sets(pid_t tid, int signal, const char *const *names, size_t count)
{
	struct buffer status = { 0 };
	struct error ignored;
	proc_read(tid, "status", MIB, &status, &ignored);
	uint64_t signals = 0;
	for (size_t i = 0; i < count; i++) {
		const char *line = strstr(buffer_string(&status), names[i]);
		if (line)
			signals |= strtoull(line + strlen(names[i]), NULL, 16);
	}
	buffer_deinit(&status);
	return signals >> (signal - 1) & 1;
}

bool proc_signal_is_default(pid_t tid, int signal)
{
	return !is_in_sets(tid, signal, (const char *[]){ "\nSigCgt:", "\nSigIgn:" }, 2);
}

bool proc_signal_is_pending(pid_t pid, int signal)
{
	return is_in_sets(pid, signal, (const char *[]){ "\nShdPnd:" }, 1);
}
