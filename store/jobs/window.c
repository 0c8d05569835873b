#include "store/jobs/window.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// Unsealed, a worker could shrink it, and the server would die of SIGBUS.
int window_create(void)
{
	int fd = memfd_create("unspool-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || (ftruncate(fd, sizeof(struct window)) == 0 &&
		       fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
		return fd;
	close(fd);
	return -1;
}

struct window *window_map(int fd)
{
	void *memory = mmap(NULL, sizeof(struct window), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

void window_unmap(struct window *window)
{
	if (window)
		munmap(window, sizeof *window);
}
