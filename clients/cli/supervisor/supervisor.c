#include "clients/cli/supervisor/supervisor.h"

#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/stand_in.h"

#include <sys/uio.h>
#include <unistd.h>

struct supervisor {
	const struct supervision *job;
	struct tracee tracee;
	siginfo_t to_relay; // a signal of ours that the command has yet to get, if si_signo is set
	bool stop_mirrored;
	bool crashed;
};

bool is_crash_signal(int signal)
{
	static const int signals[] = { SIGQUIT, SIGILL,	 SIGTRAP, SIGABRT, SIGBUS,
				       SIGFPE,	SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS };
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (signal == signals[i])
			return true;
	return false;
}

// If the handler gives up and raises the signal again, this first one is the crash.
static void remember_caught(struct traced_thread *thread, const siginfo_t *info)
{
	struct capture_thread now;
	struct error ignored;
	if (!tracee_read_registers(thread->id, &now, &ignored))
		return;
	thread->caught = thread->caught ?: malloc(sizeof *thread->caught);
	struct delivery *caught = thread->caught;
	if (!caught)
		return;
	caught->info = *info;
	caught->registers = now.registers;
	uint64_t sp = capture_sp(capture_cpu_of_host(), &now.registers);
	struct iovec ours = { caught->stack, sizeof caught->stack };
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's
	struct iovec theirs = { (void *)sp, sizeof caught->stack };
	ssize_t size = process_vm_readv(thread->id, &ours, 1, &theirs, 1, 0);
	caught->stack_words = size > 0 ? (size_t)size / sizeof *caught->stack : 0;
}

static void resume_all(struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		if (thread->state == THREAD_HELD)
			tracee_resume(thread);
}

static void handle_crash(struct supervisor *s, pid_t id)
{
	tracee_hold_all(&s->tracee);
	// Until they stopped, the other threads could still exit or install a handler.
	struct traced_thread *doomed = tracee_find(&s->tracee, id);
	if (!doomed || !doomed->signal || !proc_signal_is_default(id, doomed->signal)) {
		resume_all(&s->tracee);
		return;
	}
	s->crashed = true;
	s->job->on_crash(s->job->context, &s->tracee, doomed);
	// The others stay held, so that none can exit first and hide the crash.
	tracee_resume(doomed);
}

// Whoever signals a process group reaches us both, and the command must not hear it twice.
static void note_delivery(struct supervisor *s, const siginfo_t *info)
{
	if (info->si_code == SI_USER && info->si_pid == getpid())
		return;
	if (info->si_signo == s->to_relay.si_signo)
		s->to_relay.si_signo = 0;
	else if (info->si_code == SI_USER)
		stand_in_discard(info->si_signo);
}

static void handle_stop(struct supervisor *s, struct traced_thread *thread)
{
	s->stop_mirrored = false;
	if (s->crashed) { // and yet it lives, as the first process of a pid namespace can
		resume_all(&s->tracee);
		return;
	}
	siginfo_t info;
	if (thread->signal && tracee_read_signal(thread->id, &info)) {
		note_delivery(s, &info);
		if (is_crash_signal(thread->signal)) {
			if (proc_signal_is_default(thread->id, thread->signal)) {
				handle_crash(s, thread->id);
				return;
			}
			remember_caught(thread, &info);
		}
	}
	tracee_resume(thread);
}

static void mirror_job_stop(struct supervisor *s)
{
	if (s->stop_mirrored || s->tracee.threads.count == 0)
		return;
	vector_each(thread, &s->tracee.threads)
		if (thread->state != THREAD_PARKED)
			return;
	s->stop_mirrored = true;
	stand_in_stop(s->tracee.pid, vector_last(&s->tracee.threads)->stopped_by);
}

static void follow(struct supervisor *s)
{
	for (;;) {
		for (struct traced_thread *thread; (thread = tracee_poll(&s->tracee));)
			handle_stop(s, thread);
		if (s->tracee.ended)
			return;
		if (s->to_relay.si_signo)
			stand_in_relay(s->tracee.pid, &s->to_relay);
		mirror_job_stop(s);
		if (!stand_in_wait(s->tracee.pid, &s->to_relay))
			s->to_relay.si_signo = 0;
	}
}

// Whoever is at the other end of a pipe must see it close when the command closes it.
static void let_go_of_descriptors(bool needs_stdout)
{
	close(STDIN_FILENO);
	if (!needs_stdout)
		close(STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
}

bool supervise(const struct supervision *job, int *status, struct error *err)
{
	struct supervisor s = { .job = job };
	struct inherited_signals inherited;
	stand_in_begin(&inherited);
	bool started = tracee_start(&s.tracee, job->command, stand_in_restore, &inherited, err);
	if (started) {
		let_go_of_descriptors(job->needs_stdout);
		follow(&s);
		*status = s.tracee.status;
	}
	tracee_deinit(&s.tracee);
	return started;
}
