// Preloaded, it makes every disk seem to have as many bytes free as the file $FREE_SPACE holds.
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int fstatvfs(int fd, struct statvfs *disk)
{
	(void)fd;
	struct stat file;
	if (stat(getenv("FREE_SPACE") ?: "", &file) != 0)
		return -1;
	*disk = (struct statvfs){ .f_frsize = 1, .f_blocks = 1 << 30, .f_bavail = file.st_size };
	return 0;
}
