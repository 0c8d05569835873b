// An example of libunspool: prints the report of a crash, as JSON.
//
//	cc print_report.c -o print_report $(pkg-config --cflags --libs libunspool)
//	./print_report crash.dmp ./your-program /lib/x86_64-linux-gnu/libc.so.6
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool.h>

static void *map_file(const char *path, size_t *size)
{
	struct stat status;
	int fd = open(path, O_RDONLY);
	if (fd < 0 || fstat(fd, &status) != 0)
		err(1, "%s", path);
	*size = (size_t)status.st_size;
	void *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return bytes;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "expected SNAPSHOT [SYMBOL_FILE]...");
	size_t size;
	void *snapshot = map_file(argv[1], &size);
	struct unspool_session *session = unspool_open();
	if (!session)
		errx(1, "out of memory");

	enum unspool_status status = UNSPOOL_OK;
	for (int i = 2; i < argc && status == UNSPOOL_OK; i++)
		status = unspool_add_symbols(session, argv[i]);
	const char *report = NULL;
	if (status == UNSPOOL_OK)
		status = unspool_walk(session, snapshot, size, &report);
	if (status == UNSPOOL_OK)
		puts(report);
	else
		warnx("%s", unspool_error(session));

	unspool_close(session);
	munmap(snapshot, size);
	return status != UNSPOOL_OK;
}
