#include "clients/cli/supervisor/stand_in.h"

#include "clients/cli/stopwatch.h"
#include "clients/cli/supervisor/proc.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct sigaction by_default = { .sa_handler = SIG_DFL };

static sigset_t only(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

void stand_in_begin(struct inherited_signals *inherited)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &inherited->mask);
	sigaction(SIGCHLD, &by_default, &inherited->on_child); // if ignored, it is never sent
}

void stand_in_restore(const void *inherited)
{
	const struct inherited_signals *signals = inherited;
	sigaction(SIGCHLD, &signals->on_child, NULL);
	sigprocmask(SIG_SETMASK, &signals->mask, NULL);
}

// A terminal signals a whole process group, except that a hang-up goes to the session's leader.
static bool was_for_the_group(const siginfo_t *info)
{
	bool hung_up =
		(info->si_signo == SIGHUP || info->si_signo == SIGCONT) && getsid(0) == getpid();
	return info->si_code == SI_KERNEL && info->si_signo != SIGALRM && !hung_up;
}

static bool take_signal(int timeout_ms, siginfo_t *info)
{
	sigset_t all;
	sigfillset(&all);
	struct timespec timeout = timespec_of_ms((uint64_t)timeout_ms);
	return sigtimedwait(&all, info, timeout_ms < 0 ? NULL : &timeout) > 0;
}

int stand_in_wait_alone(int timeout_ms)
{
	siginfo_t info;
	struct sigaction action;
	bool counts = take_signal(timeout_ms, &info) &&
		      sigaction(info.si_signo, NULL, &action) == 0 &&
		      action.sa_handler != SIG_IGN; // as under nohup
	return counts ? info.si_signo : 0;
}

bool stand_in_wait(pid_t command, int timeout_ms, siginfo_t *info)
{
	if (!take_signal(timeout_ms, info) || info->si_signo == SIGCHLD || was_for_the_group(info))
		return false;
	// Our own are such as SIGPIPE, from writing to standard error.
	bool from_within = info->si_pid == command || info->si_pid == getpid();
	return !from_within && !proc_signal_is_pending(command, info->si_signo);
}

void stand_in_relay(pid_t command, const siginfo_t *info)
{
	if (info->si_code == SI_QUEUE)
		sigqueue(command, info->si_signo, info->si_value);
	else
		kill(command, info->si_signo);
}

void stand_in_discard(int signal)
{
	sigset_t set = only(signal);
	if (signal != SIGCHLD)
		sigtimedwait(&set, NULL, &(struct timespec){ 0 });
}

static void take_default_action(int signal)
{
	sigset_t set = only(signal);
	sigaction(signal, &by_default, NULL);
	raise(signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

// A tracee can neither continue nor die without its tracer, and a stopped tracer hears nothing.
// So while we are stopped, a third process looks out for signals sent to the command alone.
static _Noreturn void keep_watch(pid_t supervisor, pid_t command)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (getppid() == supervisor) {
		nanosleep(&(struct timespec){ .tv_nsec = 100000000 }, NULL);
		if (proc_signal_is_pending(command, SIGCONT) ||
		    proc_signal_is_pending(command, SIGKILL))
			kill(supervisor, SIGCONT);
	}
	_exit(0);
}

void stand_in_stop(pid_t command, int signal)
{
	pid_t supervisor = getpid();
	pid_t watcher = fork();
	if (watcher == 0)
		keep_watch(supervisor, command);
	take_default_action(signal);
	if (watcher > 0) {
		kill(watcher, SIGKILL);
		waitpid(watcher, NULL, 0);
	}
}

void stand_in_die(int signal)
{
	take_default_action(signal);
}
