#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// The parent may have had threads, so this makes only system calls.
static void become(const char *const *argv, const int fds[3], unsigned seconds, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		return;
	int moved[3]; // out of the way first, as any of them may itself be one of the three
	for (int i = 0; i < 3; i++)
		moved[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 3);
	for (int i = 0; i < 3; i++)
		if (dup2(moved[i], i) < 0)
			return;
	closefrom(3);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	// An alarm outlives exec, as would the parent's wish to ignore or block it.
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(seconds);
	execve(argv[0], (char *const *)argv, (char *const[]){ NULL });
}

bool child_start(const char *const *argv, const int fds[3], unsigned seconds, pid_t *pid,
		 struct error *err)
{
	pid_t parent = getpid();
	*pid = fork();
	if (*pid == 0) {
		become(argv, fds, seconds, parent);
		_exit(CHILD_CANNOT_RUN);
	}
	return *pid > 0 || error_from_errno(err, "cannot start %s", argv[0]);
}

bool child_wait(pid_t pid, int *status, struct error *err)
{
	while (waitpid(pid, status, 0) < 0)
		if (errno != EINTR)
			return error_from_errno(err, "cannot wait for a child process");
	return true;
}
