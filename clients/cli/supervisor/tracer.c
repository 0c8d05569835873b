#include "clients/cli/supervisor/tracer.h"

#include "clients/cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

// Exits are traced because a main thread that ends before the others is otherwise never reported.
#define THREAD_EVENTS (PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define CHILD_EVENTS (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)

static _Noreturn void become(char **command)
{
	execvp(command[0], command);
	int cause = errno;
	if (cause == ENOENT && !strchr(command[0], '/'))
		complain("cannot run %s: there is no such command in PATH", command[0]);
	else
		complain("cannot run %s: %s", command[0], strerror(cause));
	_exit(cause == ENOENT ? 127 : 126);
}

static struct tracee *add_tracee(struct tracer *tracer, pid_t pid)
{
	bool is_child = pid != tracer->command || tracer->has_ended;
	// Some clones are processes of their own, and come whether or not children are wanted.
	struct tracee tracee = { pid, .is_newborn = is_child,
				 .is_leaving = is_child && !tracer->follows_children };
	return vector_push(&tracer->tracees, tracee) ? vector_last(&tracer->tracees) : NULL;
}

static void remove_tracee(struct tracer *tracer, struct tracee *tracee)
{
	tracee_forget_all(tracee);
	*tracee = *vector_last(&tracer->tracees);
	tracer->tracees.count--;
}

static bool seize(struct tracer *tracer, struct error *err)
{
	struct tracee *tracee = add_tracee(tracer, tracer->command);
	if (tracee && tracee_add(tracee, tracer->command) &&
	    trace_request(PTRACE_SEIZE, tracer->command, THREAD_EVENTS | PTRACE_O_EXITKILL))
		return true;
	error_from_errno(err, "cannot trace the command (a debugger, a sandbox or "
			      "kernel.yama.ptrace_scope may forbid it)");
	kill(tracer->command, SIGKILL);
	waitpid(tracer->command, NULL, 0);
	return false;
}

bool tracer_start(struct tracer *tracer, char **command, void (*prepare)(const void *context),
		  const void *context, struct error *err)
{
	int gate[2]; // closed once the child is traced
	if (pipe2(gate, O_CLOEXEC) != 0)
		return error_from_errno(err, "cannot start the command");
	tracer->command = fork();
	if (tracer->command == 0) {
		close(gate[1]);
		while (read(gate[0], &(char){ 0 }, 1) < 0 && errno == EINTR)
			continue;
		prepare(context);
		become(command);
	}
	bool ok = tracer->command > 0 ? seize(tracer, err)
				      : error_from_errno(err, "cannot start the command");
	close(gate[0]);
	close(gate[1]);
	return ok;
}

void tracer_deinit(struct tracer *tracer)
{
	vector_each(tracee, &tracer->tracees)
		tracee_forget_all(tracee);
	vector_deinit(&tracer->tracees);
}

void tracer_follow_children(const struct tracer *tracer, bool is_wanted)
{
	trace_request(PTRACE_SETOPTIONS, tracer->command,
		      THREAD_EVENTS | PTRACE_O_EXITKILL | (is_wanted ? CHILD_EVENTS : 0));
}

struct tracee *tracer_find(const struct tracer *tracer, pid_t pid)
{
	vector_each(tracee, &tracer->tracees)
		if (tracee->pid == pid)
			return tracee;
	return NULL;
}

static struct tracee *find_owner(const struct tracer *tracer, pid_t id)
{
	vector_each(tracee, &tracer->tracees)
		if (tracee->pid == id || tracee_find(tracee, id))
			return tracee;
	return NULL;
}

static bool is_thread_of(pid_t pid, pid_t id)
{
	return tgkill(pid, id, 0) == 0 || errno != ESRCH;
}

// A new thread or process, and the one that made it, report in either order.
static struct stop adopt(struct tracer *tracer, pid_t id)
{
	struct tracee *owner = find_owner(tracer, id);
	if (!owner && is_thread_of(id, id))
		owner = add_tracee(tracer, id);
	for (size_t i = 0; !owner && i < tracer->tracees.count; i++)
		if (is_thread_of(tracer->tracees.items[i].pid, id))
			owner = &tracer->tracees.items[i];
	return (struct stop){ owner, owner ? tracee_find(owner, id) ?: tracee_add(owner, id) : NULL,
			      false };
}

// By the time that its maker reports, it may have ended or been let go.
static void adopt_offspring(struct tracer *tracer, pid_t maker)
{
	unsigned long id;
	if (ptrace(PTRACE_GETEVENTMSG, maker, NULL, &id) == 0 &&
	    waitid(P_PID, (id_t)id, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
		adopt(tracer, (pid_t)id);
}

static bool note_stop(struct tracer *tracer, pid_t id, int event, int signal, struct stop *stop)
{
	if (event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
	    event == PTRACE_EVENT_VFORK)
		adopt_offspring(tracer, id);
	struct tracee *known = find_owner(tracer, id);
	if (event == PTRACE_EVENT_EXIT) {
		if (known)
			tracee_forget(known, id);
		trace_request(PTRACE_CONT, id, 0);
		return false;
	}
	if (event == PTRACE_EVENT_EXEC && known)
		tracee_forget_all(known);
	*stop = adopt(tracer, id);
	if (!stop->thread) {
		trace_request(PTRACE_DETACH, id, event ? 0 : signal);
		return false;
	}
	stop->is_exec = event == PTRACE_EVENT_EXEC;
	stop->thread->state = THREAD_HELD;
	stop->thread->signal = event ? 0 : signal;
	stop->thread->stopped_by = event == PTRACE_EVENT_STOP && signal != SIGTRAP ? signal : 0;
	if (stop->tracee->is_newborn)
		trace_request(PTRACE_SETOPTIONS, id, THREAD_EVENTS | CHILD_EVENTS);
	stop->tracee->is_newborn = false;
	if (stop->tracee->is_leaving)
		tracee_release(stop->tracee);
	return !stop->tracee->is_leaving;
}

static void note_end(struct tracer *tracer, pid_t id, int status)
{
	struct tracee *owner = find_owner(tracer, id);
	if (owner && owner->pid == id)
		remove_tracee(tracer, owner);
	else if (owner)
		tracee_forget(owner, id);
	if (id == tracer->command && !tracer->has_ended) {
		tracer->has_ended = true;
		tracer->status = status;
	}
}

static void remove_those_who_left(struct tracer *tracer)
{
	for (size_t i = tracer->tracees.count; i-- > 0;) {
		struct tracee *tracee = &tracer->tracees.items[i];
		if (tracee->is_leaving && tracee->threads.count == 0)
			remove_tracee(tracer, tracee);
	}
}

bool tracer_poll(struct tracer *tracer, struct stop *stop)
{
	for (;;) {
		remove_those_who_left(tracer);
		int status;
		pid_t id = waitpid(-1, &status, __WALL | WNOHANG);
		if (id <= 0)
			return false;
		if (!WIFSTOPPED(status))
			note_end(tracer, id, status);
		else if (note_stop(tracer, id, status >> 16, WSTOPSIG(status), stop))
			return true;
	}
}
