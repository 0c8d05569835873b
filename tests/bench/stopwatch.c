// stopwatch [--show] COMMAND...
//
// Runs a command, and prints its seconds and its peak memory in KiB. Its own output is discarded
// unless --show is given.
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/timing.h"

int main(int argc, char **argv)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	bool shows = argc > 1 && strcmp(argv[1], "--show") == 0;
	char **command = argv + 1 + shows;
	if (!shows)
		posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	pid_t child;
	int status;
	struct rusage usage;
	double start = seconds_now();
	if (!*command || posix_spawnp(&child, *command, &actions, NULL, command, environ) != 0 ||
	    wait4(child, &status, 0, &usage) != child)
		return 1;
	printf("%.9f %ld\n", seconds_now() - start, usage.ru_maxrss);
	return status != 0;
}
