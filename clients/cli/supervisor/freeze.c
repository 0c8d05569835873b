// Nothing here ever lets a thread go. The tracing is done by a thread of our own, and when that
// ends, for whatever reason, the kernel puts everything back: also for a thread that never stopped,
// which PTRACE_DETACH refuses. A signal that a thread had stopped for is still delivered then,
// provided that the stop was only ever looked at, with WNOWAIT.
#include "clients/cli/supervisor/freeze.h"

#include "clients/cli/stopwatch.h"
#include "clients/cli/supervisor/inspection.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/tracee.h"
#include "clients/cli/terminal.h"

#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 1000 // since the last thread stopped
#define MAX_SEIZE_TRIES 8
#define REAPING_INTERVAL_MS 50

struct freeze {
	pid_t pid, first;
	id_list seized;	 // in order
	size_t seizures; // after an exec, an id may be seized again
	frozen_visitor *visit;
	void *context;
	struct error *err;
	bool ok;
};

static int compare_ids(const void *a, const void *b)
{
	return (*(const pid_t *)a > *(const pid_t *)b) - (*(const pid_t *)a < *(const pid_t *)b);
}

// What a thread of ours has to report: CLD_TRAPPED, another CLD_ code, 0 for nothing yet, or -1.
static int peek(pid_t id)
{
	siginfo_t info = { 0 };
	int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
	return waitid(P_PID, (id_t)id, &info, options) == 0 ? info.si_code : -1;
}

static bool explain_refusal(const struct freeze *f, pid_t id)
{
	pid_t tracer = (pid_t)proc_status_number(id, "TracerPid", 10);
	if (tracer) {
		char name[16];
		proc_read_name(tracer, name, sizeof name);
		return error_set(
			f->err, ERR_CONFLICT,
			"process %d is already traced by %s (%d), and can have only one tracer",
			f->pid, name, tracer);
	}
	if (proc_status_number(id, "VmSize", 10) == 0)
		return error_set(f->err, ERR_UNSUPPORTED,
				 "%d is a thread of the kernel's, and runs no program", f->pid);
	return error_set(
		f->err, ERR_INVALID,
		"no permission to trace process %d; run this as root, or as the process's own "
		"user where kernel.yama.ptrace_scope is 0",
		f->pid);
}

// An exec hands the main thread's id to another, which may be ours already. Until then the id is a
// zombie's, and that is refused like a stranger's. Fails with ESRCH for a thread that has ended.
static bool seize(pid_t id)
{
	for (int tries = 0; tries < MAX_SEIZE_TRIES; tries++) {
		if (trace_request(PTRACE_SEIZE, id, 0) || peek(id) >= 0) {
			trace_request(PTRACE_INTERRUPT, id, 0);
			return true;
		}
		if (!proc_is_alive(id)) {
			errno = ESRCH;
			return false;
		}
	}
	errno = EPERM;
	return false;
}

static bool seize_new_threads(struct freeze *f)
{
	id_list all = { 0 };
	proc_list_threads(f->pid, &all);
	size_t known = f->seized.count;
	bool ok = true;
	for (size_t i = 0; ok && i < all.count; i++) {
		pid_t id = all.items[i];
		bool is_known =
			known && bsearch(&id, f->seized.items, known, sizeof id, compare_ids);
		if (is_known && peek(id) >= 0)
			continue;
		if (!seize(id)) {
			ok = errno == ESRCH || explain_refusal(f, id);
			continue;
		}
		f->seizures++;
		if (!is_known)
			vector_push(&f->seized, id);
	}
	vector_sort(&f->seized, compare_ids);
	ok = ok && (!(all.failed || f->seized.failed) || error_no_memory(f->err));
	vector_deinit(&all);
	return ok;
}

static size_t count_running(const struct freeze *f)
{
	size_t count = 0;
	vector_each(id, &f->seized)
		count += peek(*id) == 0 && proc_is_alive(*id);
	return count;
}

// A thread stops only outside clone(). So a list that is made once all are stopped is complete.
static bool hold_all(struct freeze *f)
{
	size_t fewest_running = SIZE_MAX;
	for (uint64_t deadline = UINT64_MAX;;) {
		size_t running = count_running(f), earlier = f->seizures;
		if (!seize_new_threads(f))
			return false;
		if (earlier > 0 && running < fewest_running) {
			fewest_running = running;
			deadline = stopwatch_ms() + PATIENCE_MS;
		}
		if ((running == 0 && f->seizures == earlier) || stopwatch_ms() >= deadline)
			return true;
		if (running > 0)
			sleep_ms(1);
	}
}

static void add_threads(const struct freeze *f, struct inspection *in)
{
	vector_each(id, &f->seized) {
		size_t index = in->threads.count;
		if (index == CAPTURE_MAX_THREADS || !proc_is_alive(*id))
			continue;
		struct error err;
		if (!(peek(*id) == CLD_TRAPPED ? inspection_add : inspection_add_sleeper)(in, *id,
											  &err))
			complain("%s; it is left out", err.message);
		else if (*id == f->first)
			in->process.crashing_thread = index;
	}
}

static bool visit_held(struct freeze *f)
{
	const pid_t *witness = NULL;
	vector_each(id, &f->seized)
		witness = witness ?: proc_is_alive(*id) ? id : NULL;
	if (!witness)
		return error_set(f->err, ERR_NOT_FOUND,
				 "process %d has ended, or is between two programs", f->pid);
	struct inspection in;
	bool ok = inspection_init(&in, f->pid, *witness, f->err);
	if (ok) {
		add_threads(f, &in);
		ok = in.threads.count > 0 ||
		     error_set(f->err, ERR_UNSUPPORTED,
			       "no thread of process %d could be read; try again", f->pid);
	}
	in.process.is_requested = true;
	if (ok)
		f->visit(f->context, &in.process);
	inspection_deinit(&in);
	return ok;
}

static void *trace(void *context)
{
	struct freeze *f = context;
	f->ok = hold_all(f) && visit_held(f);
	return NULL;
}

// An exec waits for its tracer to reap the threads that it ends, and PTRACE_SEIZE waits for the
// exec. So the reaping is another thread's job.
static void reap_dead_threads(pid_t pid)
{
	id_list all = { 0 };
	proc_list_threads(pid, &all);
	vector_each(id, &all)
		if (*id != pid && peek(*id) > 0 && !proc_is_alive(*id))
			waitpid(*id, NULL, WNOHANG | __WALL);
	vector_deinit(&all);
}

static bool join_within(pthread_t thread, uint64_t ms)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	struct timespec deadline =
		timespec_of_ms((uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000 + ms);
	return pthread_timedjoin_np(thread, NULL, &deadline) != ETIMEDOUT;
}

bool freeze_and_visit(pid_t id, frozen_visitor *visit, void *context, struct error *err)
{
	struct freeze f = { (pid_t)proc_status_number(id, "Tgid", 10), id, .visit = visit, context,
			    err };
	if (!f.pid)
		return error_set(err, ERR_NOT_FOUND,
				 "there is no process %d; for a file of that name, write ./%d", id,
				 id);
	// Stopped by Ctrl-Z, we would keep the process frozen.
	sigset_t stop, usual;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &stop, &usual);
	pthread_t tracer;
	errno = pthread_create(&tracer, NULL, trace, &f);
	if (errno)
		error_from_errno(err, "cannot start a thread");
	else
		while (!join_within(tracer, REAPING_INTERVAL_MS))
			reap_dead_threads(f.pid);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	vector_deinit(&f.seized);
	return f.ok;
}
