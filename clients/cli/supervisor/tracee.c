#include "clients/cli/supervisor/tracee.h"

#include <sys/ptrace.h>

bool trace_request(int what, pid_t id, long number)
{
	return ptrace(what, id, NULL, number) == 0;
}

struct traced_thread *tracee_find(const struct tracee *tracee, pid_t id)
{
	vector_each(thread, &tracee->threads)
		if (thread->id == id)
			return thread;
	return NULL;
}

struct traced_thread *tracee_add(struct tracee *tracee, pid_t id)
{
	bool added = vector_push(&tracee->threads, (struct traced_thread){ .id = id });
	return added ? vector_last(&tracee->threads) : NULL;
}

void tracee_forget(struct tracee *tracee, pid_t id)
{
	struct traced_thread *thread = tracee_find(tracee, id);
	if (!thread)
		return;
	free(thread->caught);
	size_t later = (size_t)(vector_last(&tracee->threads) - thread);
	memmove(thread, thread + 1, later * sizeof *thread);
	tracee->threads.count--;
}

void tracee_forget_all(struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		free(thread->caught);
	vector_deinit(&tracee->threads);
}

bool tracee_is_all(const struct tracee *tracee, enum thread_state state)
{
	vector_each(thread, &tracee->threads)
		if (thread->state != state)
			return false;
	return true;
}

void tracee_interrupt(const struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		if (thread->state != THREAD_HELD)
			trace_request(PTRACE_INTERRUPT, thread->id, 0);
}

void tracee_resume(struct traced_thread *thread)
{
	// This fails only for a thread that has just been killed, and its end will be reported.
	trace_request(thread->stopped_by ? PTRACE_LISTEN : PTRACE_CONT, thread->id, thread->signal);
	thread->state = thread->stopped_by ? THREAD_PARKED : THREAD_RUNNING;
}

void tracee_resume_all(struct tracee *tracee)
{
	vector_each(thread, &tracee->threads)
		if (thread->state == THREAD_HELD)
			tracee_resume(thread);
}

void tracee_release(struct tracee *tracee)
{
	if (!tracee->is_leaving)
		tracee_interrupt(tracee);
	tracee->is_leaving = true;
	for (size_t i = tracee->threads.count; i-- > 0;) {
		const struct traced_thread *thread = &tracee->threads.items[i];
		if (thread->state == THREAD_HELD) {
			trace_request(PTRACE_DETACH, thread->id, thread->signal);
			tracee_forget(tracee, thread->id);
		}
	}
}
