// Runs a command with its output discarded, and prints its seconds and its peak memory in KiB.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/timing.h"

int main(int argc, char **argv)
{
	posix_spawn_file_actions_t quiet;
	posix_spawn_file_actions_init(&quiet);
	posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	pid_t child;
	int status;
	struct rusage usage;
	double start = seconds_now();
	if (argc < 2 || posix_spawnp(&child, argv[1], &quiet, NULL, argv + 1, environ) != 0 ||
	    wait4(child, &status, 0, &usage) != child)
		return 1;
	printf("%.9f %ld\n", seconds_now() - start, usage.ru_maxrss);
	return status != 0;
}
