#include "store/jobs/spawn.h"

#include "base/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

// The environment may hold secrets, so a child gets only what it takes to run and to be checked.
static void choose_environment(char *chosen[], size_t room)
{
	size_t count = 0;
	for (char **entry = environ; *entry && count + 1 < room; entry++) {
		struct bytes text = bytes_of_string(*entry);
		if (bytes_start_with(text, "LD_LIBRARY_PATH=") || strstr(*entry, "SAN_OPTIONS="))
			chosen[count++] = *entry;
	}
	chosen[count] = NULL;
}

// Returns an error number.
static int arrange(posix_spawn_file_actions_t *files, const int *fds, int count)
{
	int failure = 0;
	for (int fd = 0; fd < count && !failure; fd++)
		failure = fds[fd] == SPAWN_NOTHING
				  ? posix_spawn_file_actions_addopen(files, fd, "/dev/null", O_RDWR,
								     0)
				  : posix_spawn_file_actions_adddup2(files, fds[fd], fd);
	return failure ?: posix_spawn_file_actions_addclosefrom_np(files, count);
}

// /proc/self/exe stays this very build even when the file is upgraded.
bool spawn_self(const char *const *argv, const int *fds, int fd_count, int niceness, pid_t *pid,
		struct error *err)
{
	char *environment[8];
	choose_environment(environment, COUNT_OF(environment));
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	int failure = arrange(&files, fds, fd_count)
			      ?: posix_spawn(pid, "/proc/self/exe", &files, NULL,
					     (char *const *)argv, environment);
	posix_spawn_file_actions_destroy(&files);
	if (failure) {
		*pid = 0;
		return error_set(err, ERR_IO, "cannot start a worker: %s",
				 strerrordesc_np(failure));
	}
	if (niceness)
		setpriority(PRIO_PROCESS, (id_t)*pid, getpriority(PRIO_PROCESS, 0) + niceness);
	return true;
}

int spawn_end(pid_t pid)
{
	int status = 0;
	kill(pid, SIGKILL);
	child_wait(pid, &status, &(struct error){ 0 });
	return status;
}
