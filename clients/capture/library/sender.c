#include "clients/capture/library/sender.h"

#include "clients/capture/folder_reader.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/numerals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define MARK "UNSPOOL_IN_SENDER"

struct launch {
	const char *command, *folder;
	char dump[PATH_MAX];
	uint8_t stack[16 * KIB] __attribute__((aligned(16)));
};

static char **_Atomic environment; // NULL if no sender may start

// The copy has a mapping to itself, where an overrun of the heap cannot reach it.
static char **copy_with_mark(const char *const *variables)
{
	size_t count = 0, size = 2 * sizeof(char *) + sizeof MARK "=1";
	for (; variables[count]; count++)
		size += sizeof(char *) + strlen(variables[count]) + 1;
	char **copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return NULL;
	char *text = (char *)(copy + count + 2);
	for (size_t i = 0; i <= count; i++) {
		copy[i] = text;
		text = stpcpy(text, i < count ? variables[i] : MARK "=1") + 1;
	}
	return copy;
}

int sender_prepare(void)
{
	// Whoever runs a set-user-id program chooses its environment, and a shell would obey that.
	static const char *const plain[] = { "PATH=/usr/local/bin:/usr/bin:/bin", NULL };
	bool trusted = environ && !getauxval(AT_SECURE);
	if (environment || (trusted && getenv(MARK)))
		return 0;
	environment = copy_with_mark(trusted ? (const char *const *)environ : plain);
	return environment ? 0 : ENOMEM;
}

// Or else whoever reads the program's output, or waits for its port, would wait for the sender.
static void let_go_of_descriptors(void)
{
	struct folder_reader reader;
	folder_reader_init(&reader, open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	for (const char *name; (name = folder_reader_next(&reader));) {
		int fd = *name == '.' ? reader.fd : (int)numeral_take(&name, 10);
		if (fd != reader.fd)
			close(fd);
	}
	close(reader.fd);
	int null = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
}

static int become_sender(void *argument)
{
	const struct launch *launch = argument;
	setsid();
	let_go_of_descriptors();
	for (int number = 1; number < _NSIG; number++)
		kernel_restore_default(number);
	kernel_sigmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
	// The path is an argument and never part of the command, so the shell does not interpret
	// it.
	const char *words[] = { "sh", "-c", launch->command, "sh", launch->dump, NULL };
	if (chdir(launch->folder) == 0)
		execve("/bin/sh", (char *const *)words, environment);
	return 127;
}

void sender_start(const char *command, const char *folder, const char *name)
{
	struct launch launch;
	if (!*command || !environment)
		return;
	launch.command = command;
	launch.folder = folder;
	stpcpy(stpcpy(stpcpy(launch.dump, folder), "/"), name);
	libc_clone(become_sender, launch.stack + sizeof launch.stack,
		   CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
}
