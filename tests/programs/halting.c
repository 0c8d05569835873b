// Preloaded, it stops the process before each step that a backup's safety rests on, having added a
// line about it to the file $STEPS. So a test can look, or act, between any two of them.
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void halt(const char *step, const char *subject)
{
	int fd = (int)syscall(SYS_openat, AT_FDCWD, getenv("STEPS"), O_WRONLY | O_APPEND);
	dprintf(fd, "%s %s\n", step, subject);
	close(fd);
	raise(SIGSTOP);
}

static void halt_at_file(const char *step, int fd)
{
	char link[64], path[PATH_MAX] = "";
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof path - 1) > 0)
		halt(step, path);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fsync(int fd)
{
	halt_at_file("fsync", fd);
	return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
	return fsync(fd);
}

int syncfs(int fd)
{
	halt_at_file("syncfs", fd);
	return (int)syscall(SYS_syncfs, fd);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
	halt("rename", to);
	return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int unlinkat(int folder, const char *name, int flags)
{
	if (faccessat(folder, name, F_OK, 0) == 0)
		halt("unlink", name);
	return (int)syscall(SYS_unlinkat, folder, name, flags);
}

int openat(int folder, const char *name, int flags, ...)
{
	va_list args;
	va_start(args, flags);
	int mode = flags & O_CREAT ? va_arg(args, int) : 0;
	va_end(args);
	if (strncmp(name, "crashes/", 8) == 0 || strncmp(name, "symbols/", 8) == 0)
		halt("open", name);
	return (int)syscall(SYS_openat, folder, name, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
