#include "clients/cli/supervisor/tracee.h"

#include "clients/cli/terminal.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// Exits are traced because a main thread that ends before the others is otherwise never reported.
#define TRACE_OPTIONS \
	(PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL)
#define PATIENCE_SECONDS 2

// The wrapper is variadic, so a number must be widened before it stands in for a pointer.
static bool request(int what, pid_t id, long number)
{
	return ptrace(what, id, NULL, number) == 0;
}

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

static struct traced_thread *add_thread(struct tracee *tracee, pid_t id)
{
	bool added = vector_push(&tracee->threads, (struct traced_thread){ .id = id });
	return added ? vector_last(&tracee->threads) : NULL;
}

static bool seize(struct tracee *tracee, struct error *err)
{
	if (request(PTRACE_SEIZE, tracee->pid, TRACE_OPTIONS) && add_thread(tracee, tracee->pid))
		return true;
	error_from_errno(err, "cannot trace the command (a debugger, a sandbox or "
			      "kernel.yama.ptrace_scope may forbid it)");
	kill(tracee->pid, SIGKILL);
	waitpid(tracee->pid, NULL, 0);
	return false;
}

bool tracee_start(struct tracee *tracee, char **command, void (*prepare)(const void *context),
		  const void *context, struct error *err)
{
	int gate[2]; // closed once the child is traced
	if (pipe2(gate, O_CLOEXEC) != 0)
		return error_from_errno(err, "cannot start the command");
	*tracee = (struct tracee){ .pid = fork() };
	if (tracee->pid == 0) {
		close(gate[1]);
		while (read(gate[0], &(char){ 0 }, 1) < 0 && errno == EINTR)
			continue;
		prepare(context);
		become(command);
	}
	bool ok = tracee->pid > 0 ? seize(tracee, err)
				  : error_from_errno(err, "cannot start the command");
	close(gate[0]);
	close(gate[1]);
	return ok;
}

static void forget_all(struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		free(thread->caught);
	tracee->threads.count = 0;
}

void tracee_deinit(struct tracee *tracee)
{
	forget_all(tracee);
	vector_deinit(&tracee->threads);
}

struct traced_thread *tracee_find(const struct tracee *tracee, pid_t id)
{
	vector_each(thread, &tracee->threads)
		if (thread->id == id)
			return thread;
	return NULL;
}

static void forget(struct tracee *tracee, pid_t id)
{
	struct traced_thread *thread = tracee_find(tracee, id);
	if (!thread)
		return;
	free(thread->caught);
	size_t later = (size_t)(vector_last(&tracee->threads) - thread);
	memmove(thread, thread + 1, later * sizeof *thread);
	tracee->threads.count--;
}

// A new thread and the one that made it report in either order. Some clones are processes of their
// own, and those are not adopted.
static struct traced_thread *adopt(struct tracee *tracee, pid_t id)
{
	struct traced_thread *known = tracee_find(tracee, id);
	if (known || (tgkill(tracee->pid, id, 0) != 0 && errno == ESRCH))
		return known;
	return add_thread(tracee, id);
}

static struct traced_thread *note_stop(struct tracee *tracee, pid_t id, int event, int signal)
{
	unsigned long clone;
	if (event == PTRACE_EVENT_EXIT) {
		forget(tracee, id);
		request(PTRACE_CONT, id, 0);
		return NULL;
	}
	if (event == PTRACE_EVENT_EXEC)
		forget_all(tracee);
	if (event == PTRACE_EVENT_CLONE && ptrace(PTRACE_GETEVENTMSG, id, NULL, &clone) == 0)
		adopt(tracee, (pid_t)clone);
	struct traced_thread *thread = adopt(tracee, id);
	if (!thread) {
		request(PTRACE_DETACH, id, event ? 0 : signal);
		return NULL;
	}
	thread->state = THREAD_HELD;
	thread->signal = event ? 0 : signal;
	thread->stopped_by = event == PTRACE_EVENT_STOP && signal != SIGTRAP ? signal : 0;
	return thread;
}

struct traced_thread *tracee_poll(struct tracee *tracee)
{
	int status;
	for (pid_t id; !tracee->ended && (id = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
		if (WIFSTOPPED(status)) {
			struct traced_thread *thread =
				note_stop(tracee, id, status >> 16, WSTOPSIG(status));
			if (thread)
				return thread;
		} else if (id == tracee->pid) {
			tracee->ended = true;
			tracee->status = status;
			forget_all(tracee);
		} else {
			forget(tracee, id);
		}
	}
	return NULL;
}

void tracee_resume(struct traced_thread *thread)
{
	// This fails only for a thread that has just been killed, and its end will be reported.
	request(thread->stopped_by ? PTRACE_LISTEN : PTRACE_CONT, thread->id, thread->signal);
	thread->state = thread->stopped_by ? THREAD_PARKED : THREAD_RUNNING;
}

static bool all_are_held(const struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		if (thread->state != THREAD_HELD)
			return false;
	return true;
}

void tracee_hold_all(struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		if (thread->state != THREAD_HELD)
			request(PTRACE_INTERRUPT, thread->id, 0);
	sigset_t news;
	sigemptyset(&news);
	sigaddset(&news, SIGCHLD);
	const struct timespec patience = { .tv_sec = PATIENCE_SECONDS };
	do {
		while (tracee_poll(tracee))
			continue;
	} while (!all_are_held(tracee) &&
		 (sigtimedwait(&news, NULL, &patience) > 0 || errno == EINTR));
}

bool tracee_read_signal(pid_t id, siginfo_t *info)
{
	return ptrace(PTRACE_GETSIGINFO, id, NULL, info) == 0;
}

// A 32-bit program's sets are smaller than ours.
static bool read_regset(pid_t id, long type, void *into, size_t size)
{
	struct iovec room = { into, size };
	errno = ENOEXEC;
	return ptrace(PTRACE_GETREGSET, id, type, &room) == 0 && room.iov_len == size;
}

bool tracee_read_registers(pid_t id, struct capture_thread *thread, struct error *err)
{
	const struct cpu_layout *layout = capture_cpu_of_host()->layout;
	struct capture_registers *registers = &thread->registers;
	*thread = (struct capture_thread){ .id = (uint32_t)id };
	if (!read_regset(id, NT_PRSTATUS, registers->general, layout->general.size))
		return errno == ENOEXEC
			       ? error_set(err, ERR_UNSUPPORTED, "it is a 32-bit program")
			       : error_from_errno(err, "cannot read the registers of thread %d",
						  id);
	registers->has_floating = read_regset(id, layout->floating.note_type, registers->floating,
					      layout->floating.size);
#if defined(__aarch64__)
	read_regset(id, NT_ARM_TLS, &thread->thread_pointer, sizeof thread->thread_pointer);
#endif
	return true;
}
