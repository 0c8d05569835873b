// Preloaded, it makes the disk under the spool misbehave as $DISK says.
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t count_dumps(void)
{
	char pattern[4096];
	snprintf(pattern, sizeof pattern, "%s/*.dmp", getenv("UNSPOOL_SPOOL"));
	glob_t found;
	return glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	static int *volatile nowhere;
	const char *disk = getenv("DISK");
	if (strcmp(disk, "faults") == 0)
		*nowhere = 1;
	while (strcmp(disk, "hangs") == 0)
		pause();
	if (strcmp(disk, "full") == 0 || count_dumps() >= 2) {
		errno = ENOSPC;
		return -1;
	}
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}
