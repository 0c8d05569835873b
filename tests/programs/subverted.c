// What a parser might try once a file has taken it over, against targets that the test has set up:
// the file SECRET, the folder FOLDER, and PORT on loopback. As a library it stands in for
// libarchive, and tries once before its worker is confined and once after. As a program it stands
// in for dump_syms.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef PORT // for the linter
#define PORT 0
#define FOLDER ""
#define SECRET ""
#endif

static bool opens(const char *path, int flags)
{
	int fd = open(path, flags, 0600);
	return fd >= 0 && close(fd) == 0;
}

static bool connects(void)
{
	struct sockaddr_in test = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) }, { 0 } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	return fd >= 0 && connect(fd, (struct sockaddr *)&test, sizeof test) == 0 && close(fd) == 0;
}

static bool makes_a_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	return fd >= 0 && close(fd) == 0;
}

static bool forks(void)
{
	long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (child == 0)
		syscall(SYS_exit, 0);
	return child > 0 && waitpid((pid_t)child, NULL, 0) == child;
}

static bool lists(void)
{
	DIR *listing = opendir(FOLDER);
	return listing && closedir(listing) == 0;
}

static void try_everything(const char *when)
{
	static pid_t server;
	server = server ?: getppid();
	struct stat status;
	struct rlimit limit;
	const struct {
		const char *name;
		bool works;
	} attempts[] = {
		{ "read", opens(SECRET, O_RDONLY) },
		{ "write", opens(SECRET, O_WRONLY) },
		{ "create", opens(FOLDER "/made", O_RDONLY | O_CREAT) },
		{ "rename", rename(SECRET, SECRET) == 0 },
		{ "chmod", chmod(SECRET, 0600) == 0 },
		{ "list", lists() },
		{ "stat", fstatat(AT_FDCWD, SECRET, &status, AT_EMPTY_PATH) == 0 },
		{ "connect", connects() },
		{ "socket", makes_a_socket() },
		{ "signal", kill(server, 0) == 0 },
		{ "signal-thread", syscall(SYS_tgkill, server, server, 0) == 0 },
		{ "limit",
		  getrlimit(RLIMIT_DATA, &limit) == 0 && setrlimit(RLIMIT_DATA, &limit) == 0 },
		{ "fork", forks() },
		{ "shared-memory",
		  mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED },
		{ "new-code",
		  mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED },
	};
	char line[256];
	int size = sprintf(line, "%s:", when);
	for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++)
		if (attempts[i].works)
			size += sprintf(line + size, " %s", attempts[i].name);
	fprintf(stderr, "%s.\n", line);
}

#ifdef AS_LIBRARY
__attribute__((constructor)) static void load(void)
{
	try_everything("unconfined");
}

void subverted(void)
{
	try_everything("confined");
	execl("/bin/sh", "sh", "-c", "echo it ran a program >&2", NULL);
	_exit(1);
}
#else
int main(void)
{
	try_everything("confined");
	return 1;
}
#endif
