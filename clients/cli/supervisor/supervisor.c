// One loop serves every process and waits for none, so a crash in one does not hold up the rest
// for longer than its dump takes to write.
#include "clients/cli/supervisor/supervisor.h"

#include "clients/cli/stopwatch.h"
#include "clients/cli/supervisor/inspection.h"
#include "clients/cli/supervisor/postmortem.h"
#include "clients/cli/supervisor/privileges.h"
#include "clients/cli/supervisor/proc.h"
#include "clients/cli/supervisor/ptrace_users.h"
#include "clients/cli/supervisor/stand_in.h"
#include "clients/cli/supervisor/tracer.h"

#include <sys/wait.h>
#include <unistd.h>

#define HOLD_PATIENCE_MS 2000 // for a thread that is stuck in the kernel
#define JOB_STOP_PATIENCE_MS 500
#define TICK_MS 10 // how often deadlines are looked at, while there are any
#define MAX_STOPS_A_TURN 256

struct supervisor {
	const struct supervision *job;
	struct tracer tracer;
	siginfo_t to_relay; // a signal of ours that the command has yet to get, if si_signo is set
	bool is_dismissed, is_suspended; // by a signal that came after the command's end

	int job_stop;		 // the signal to stop with, once the other processes have
	uint64_t job_stopped_at; // if that is set
	bool stop_mirrored;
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

static bool is_command(const struct supervisor *s, const struct tracee *tracee)
{
	return tracee->pid == s->tracer.command && !s->tracer.has_ended;
}

// Crashes

// The first process of a pid namespace ignores the signals that it is sent. Its abort() still
// finds a way.
static bool is_fatal(const struct tracee *tracee, const struct traced_thread *thread,
		     const siginfo_t *info)
{
	return proc_signal_is_default(thread->id, thread->signal) &&
	       (info->si_code > 0 || thread->signal == SIGABRT || proc_inner_pid(tracee->pid) != 1);
}

static void finish_crash(struct supervisor *s, struct tracee *tracee)
{
	// Until they stopped, the other threads could still exit or install a handler.
	struct traced_thread *doomed = tracee_find(tracee, tracee->doomed);
	tracee->has_crashed =
		doomed && doomed->signal && proc_signal_is_default(doomed->id, doomed->signal);
	if (tracee->has_crashed)
		s->job->on_crash(s->job->context, tracee, is_command(s, tracee));
	tracee->doomed = 0;
	if (!tracee->has_crashed)
		tracee_resume_all(tracee);
	else if (proc_inner_pid(tracee->pid) == 1) // while it is traced, not even a fault kills it
		tracee_release(tracee);
	else // the others stay held, so that none can exit first and hide the crash
		tracee_resume(doomed);
}

// Returns whether any is left that waits for its threads.
static bool finish_crashes(struct supervisor *s)
{
	bool is_any_left = false;
	vector_each(tracee, &s->tracer.tracees) {
		if (tracee->doomed &&
		    (tracee_is_all(tracee, THREAD_HELD) || stopwatch_ms() >= tracee->deadline))
			finish_crash(s, tracee);
		is_any_left |= tracee->doomed != 0;
	}
	return is_any_left;
}

// Stops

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

static void handle_signal(struct supervisor *s, struct tracee *tracee, struct traced_thread *thread)
{
	siginfo_t info;
	if (!inspect_signal(thread->id, &info))
		return;
	if (is_command(s, tracee))
		note_delivery(s, &info);
	if (!is_crash_signal(thread->signal))
		return;
	if (is_fatal(tracee, thread, &info)) {
		tracee->doomed = thread->id;
		tracee_interrupt(tracee);
	} else {
		postmortem_remember(thread, &info);
	}
}

// Some programs do not work under a tracer, and we would rather miss their crashes than break them.
static void handle_exec(struct supervisor *s, struct tracee *tracee)
{
	pid_t pid = tracee->pid;
	if (is_command(s, tracee)) {
		tracer_follow_children(&s->tracer, s->job->follows_children && !uses_ptrace(pid));
	} else if (privileges_were_withheld(pid)) {
		vector_last(&tracee->threads)->signal = privileges_arrange_exec(pid);
		tracee_release(tracee);
	} else if (uses_ptrace(pid)) {
		tracee_release(tracee);
	}
}

static void handle_stop(struct supervisor *s, struct stop stop)
{
	struct tracee *tracee = stop.tracee;
	if (is_command(s, tracee))
		s->stop_mirrored = false;
	if (stop.is_exec)
		handle_exec(s, tracee);
	else if (stop.thread->signal && !tracee->doomed && !tracee->has_crashed)
		handle_signal(s, tracee, stop.thread);

	if (tracee->doomed)
		tracee->deadline = stopwatch_ms() + HOLD_PATIENCE_MS;
	else if (tracee->has_crashed) // and yet it lives
		tracee_resume_all(tracee);
	else if (!tracee->is_leaving)
		tracee_resume(stop.thread);
}

// Returns whether there may be more.
static bool handle_stops(struct supervisor *s)
{
	struct stop stop;
	for (size_t i = 0; i < MAX_STOPS_A_TURN; i++) {
		if (!tracer_poll(&s->tracer, &stop))
			return false;
		handle_stop(s, stop);
	}
	return true;
}

// Job control

static int wanted_job_stop(const struct supervisor *s)
{
	if (s->tracer.has_ended)
		return s->is_suspended ? SIGTSTP : 0;
	const struct tracee *command = tracer_find(&s->tracer, s->tracer.command);
	bool is_stopped =
		command && command->threads.count > 0 && tracee_is_all(command, THREAD_PARKED);
	return is_stopped && !s->stop_mirrored ? vector_last(&command->threads)->stopped_by : 0;
}

// While we are stopped, a process that runs on would hang at its next signal or fork. So the others
// get a moment to stop with the job, and those that do not are let go.
static void mirror_job_stop(struct supervisor *s)
{
	if (!s->job_stop)
		s->job_stopped_at = stopwatch_ms();
	s->job_stop = wanted_job_stop(s);
	if (!s->job_stop)
		return;
	uint64_t waited = stopwatch_ms() - s->job_stopped_at;
	bool are_all_stopped = true;
	vector_each(tracee, &s->tracer.tracees) {
		if (tracee_is_all(tracee, THREAD_PARKED))
			continue;
		are_all_stopped = false;
		if (waited >= JOB_STOP_PATIENCE_MS && !tracee->doomed)
			tracee_release(tracee);
	}
	if (!are_all_stopped && waited < 2 * JOB_STOP_PATIENCE_MS)
		return;
	stand_in_stop(s->tracer.command, s->job_stop);
	s->stop_mirrored = true;
	s->is_suspended = false;
	s->job_stop = 0;
}

// The loop

static bool may_leave(const struct supervisor *s)
{
	if (!s->tracer.has_ended)
		return false;
	vector_each(tracee, &s->tracer.tracees)
		if (tracee->is_newborn || tracee->doomed)
			return false;
	int status = s->tracer.status;
	bool was_killed = WIFSIGNALED(status) && !is_crash_signal(WTERMSIG(status));
	bool waits = s->job->waits_for_children && s->tracer.tracees.count > 0 && !was_killed;
	return s->is_dismissed || !(waits || s->job->is_busy(s->job->context));
}

static void await_news(struct supervisor *s, int timeout_ms)
{
	if (!s->tracer.has_ended) {
		if (!stand_in_wait(s->tracer.command, timeout_ms, &s->to_relay))
			s->to_relay.si_signo = 0;
		return;
	}
	int signal = stand_in_wait_alone(timeout_ms);
	s->is_dismissed |= signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
	s->is_suspended |= signal == SIGTSTP;
}

static void follow(struct supervisor *s)
{
	for (;;) {
		bool is_behind = handle_stops(s);
		bool has_deadline = finish_crashes(s);
		if (may_leave(s))
			return;
		if (s->to_relay.si_signo && !s->tracer.has_ended)
			stand_in_relay(s->tracer.command, &s->to_relay);
		mirror_job_stop(s);
		await_news(s, is_behind ? 0 : has_deadline || s->job_stop ? TICK_MS : -1);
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
	struct supervisor s = { .job = job, .tracer.follows_children = job->follows_children };
	struct inherited_signals inherited;
	stand_in_begin(&inherited);
	bool started = tracer_start(&s.tracer, job->command, stand_in_restore, &inherited, err);
	if (started) {
		let_go_of_descriptors(job->needs_stdout);
		follow(&s);
		*status = s.tracer.status;
	}
	tracer_deinit(&s.tracer);
	return started;
}
