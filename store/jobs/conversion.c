#include "store/jobs/conversion.h"

#include "store/clock.h"
#include "store/jobs/spawn.h"
#include "store/jobs/worker_main.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define EXIT_POLL_INTERVAL 2 // milliseconds

struct conversion {
	struct worker *worker;
	const char *program;
	pid_t pid; // 0 unless it has yet to be waited for
};

static bool start(struct conversion *c, struct message *question, struct error *err)
{
	char memory[24], seconds[24];
	snprintf(memory, sizeof memory, "%" PRIu64, c->worker->limits.memory);
	snprintf(seconds, sizeof seconds, "%" PRIu64, cursor_uleb(&question->fields));
	const char *argv[] = { "unspoold", CONVERTER_ARGUMENT, memory, seconds, c->program, NULL };
	return spawn_self(argv, question->fds, 3, c->worker->limits.niceness, &c->pid, err);
}

// It has closed its output, and so is about to exit. If it is not, the worker's deadline holds.
static void await_exit(const struct conversion *c)
{
	siginfo_t end = { 0 };
	struct pollfd cancel = { c->worker->cancel_fd, POLLIN, 0 };
	while (waitid(P_PID, (id_t)c->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid &&
	       clock_steady() < c->worker->channel.deadline &&
	       poll(&cancel, 1, EXIT_POLL_INTERVAL) <= 0)
		continue;
}

static int finish(struct conversion *c, bool is_abandoned)
{
	if (!is_abandoned)
		await_exit(c);
	kill(-c->pid, SIGKILL);
	int status = spawn_end(c->pid);
	c->pid = 0;
	return status;
}

static bool is_in_turn(const struct conversion *c, const struct message *message)
{
	if (message->type == MESSAGE_CONVERT)
		return c->program && !c->pid && message->fd_count == 3;
	return message->type == MESSAGE_CONVERTED && c->pid;
}

static enum outcome answer(struct conversion *c, struct message *question, struct error *err)
{
	struct letter reply = { .type = MESSAGE_ANSWER };
	if (question->type == MESSAGE_CONVERTED) {
		buffer_uleb(&reply.fields, (unsigned)finish(c, cursor_u8(&question->fields)));
	} else if (!start(c, question, err)) {
		worker_stop(c->worker); // which would wait for its answer for ever
		return OUTCOME_TROUBLE;
	}
	message_deinit(question); // or the output would never seem to end
	return worker_tell(c->worker, &reply, err);
}

enum outcome listen_and_convert(struct worker *worker, const char *program, struct message *message,
				struct error *err)
{
	struct conversion c = { .worker = worker, .program = program };
	enum outcome outcome = OUTCOME_DONE;
	while (outcome == OUTCOME_DONE &&
	       (outcome = worker_listen(worker, message, err)) == OUTCOME_DONE &&
	       is_in_turn(&c, message))
		outcome = answer(&c, message, err);
	if (c.pid)
		finish(&c, true);
	return outcome;
}
