#include "clients/cli/supervisor/proc.h"

#include <dirent.h>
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

void proc_read_name(pid_t tid, char *name, size_t size)
{
	struct buffer line = { 0 };
	struct error ignored;
	bool is_read = proc_read(tid, "comm", size, &line, &ignored) && line.size > 1;
	snprintf(name, size, "%.*s", is_read ? (int)line.size - 1 : 0, buffer_string(&line));
	buffer_deinit(&line);
}

void proc_list_threads(pid_t pid, id_list *ids)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/%d/task", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			vector_push(ids, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
}

static struct buffer read_whole(pid_t tid, const char *name)
{
	struct buffer text = { 0 };
	struct error ignored;
	proc_read(tid, name, MIB, &text, &ignored);
	return text;
}

// The last value in a line of `status`, or "". A thread's own name cannot pass for a line, because
// the kernel escapes the newlines in it.
static const char *last_value(struct buffer *status, const char *field)
{
	char start[32];
	snprintf(start, sizeof start, "\n%s:\t", field);
	const char *line = strstr(buffer_string(status), start);
	return line ? (const char *)memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) + 1 : "";
}

uint64_t proc_status_number(pid_t tid, const char *field, int base)
{
	struct buffer status = read_whole(tid, "status");
	uint64_t number = strtoull(last_value(&status, field), NULL, base);
	buffer_deinit(&status);
	return number;
}

pid_t proc_inner_pid(pid_t pid)
{
	return (pid_t)proc_status_number(pid, "NStgid", 10) ?: pid;
}

bool proc_is_alive(pid_t tid)
{
	struct buffer status = read_whole(tid, "status");
	char state = *last_value(&status, "State");
	buffer_deinit(&status);
	return state && state != 'Z' && state != 'X';
}

bool proc_read_sleep(pid_t tid, uint64_t *sp, uint64_t *pc)
{
	// The call's number and arguments, if it is in one, and then these two; or "running".
	struct buffer line = read_whole(tid, "syscall");
	size_t count = 0;
	*pc = 0;
	for (const char *at = buffer_string(&line); (at = strstr(at, " 0x")); count++) {
		*sp = *pc;
		*pc = strtoull(++at, NULL, 16);
	}
	buffer_deinit(&line);
	return count >= 2;
}

static bool is_in_set(struct buffer *status, const char *field, int signal)
{
	return strtoull(last_value(status, field), NULL, 16) >> (signal - 1) & 1;
}

bool proc_signal_is_default(pid_t tid, int signal)
{
	struct buffer status = read_whole(tid, "status");
	bool is_default =
		!is_in_set(&status, "SigCgt", signal) && !is_in_set(&status, "SigIgn", signal);
	buffer_deinit(&status);
	return is_default;
}

bool proc_signal_is_pending(pid_t pid, int signal)
{
	return proc_status_number(pid, "ShdPnd", 16) >> (signal - 1) & 1;
}
