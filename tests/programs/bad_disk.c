// Preloaded, it makes the disk under the spool misbehave as $DISK says: it "faults", "hangs", or
// holds that many bytes.
#include <errno.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static off64_t bytes_in_dumps(void)
{
	char pattern[4096];
	snprintf(pattern, sizeof pattern, "%s/*.dmp", getenv("UNSPOOL_SPOOL"));
	glob_t found;
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	off64_t bytes = 0;
	struct stat file;
	for (size_t i = 0; i < found.gl_pathc; i++)
		bytes += stat(found.gl_pathv[i], &file) == 0 ? file.st_size : 0;
	globfree(&found);
	return bytes;
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	static int *volatile nowhere;
	const char *disk = getenv("DISK");
	if (strcmp(disk, "faults") == 0)
		*nowhere = 1;
	while (strcmp(disk, "hangs") == 0)
		pause();
	struct stat file;
	bool is_on_disk = fstat(fd, &file) == 0 && file.st_nlink > 0;
	off64_t room =
		is_on_disk ? strtoll(disk, NULL, 10) - bytes_in_dumps() - offset : (off64_t)n;
	if (room <= 0) {
		errno = ENOSPC;
		return -1;
	}
	return syscall(SYS_pwrite64, fd, buf, (size_t)room < n ? (size_t)room : n, offset);
}
