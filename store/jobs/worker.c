#include "store/jobs/worker.h"

#include "store/blobs/spool.h"
#include "store/clock.h"
#include "store/jobs/spawn.h"
#include "store/jobs/worker_main.h"
#include "store/jobs/worker_remarks.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum outcome count_strike(enum outcome outcome, int64_t *strikes, struct error *err)
{
	if (outcome != OUTCOME_LOST || ++*strikes < MAX_STRIKES)
		return outcome;
	error_set(err, ERR_MALFORMED, "it was set aside after %d tries: %s", MAX_STRIKES,
		  err->message);
	return OUTCOME_REFUSED;
}

static bool spawn(struct worker *worker, int socket, int scratch, int window, struct error *err)
{
	char memory[24];
	snprintf(memory, sizeof memory, "%" PRIu64, worker->limits.memory);
	const char *argv[] = { "unspoold", worker->unpacks ? UNPACKER_ARGUMENT : WORKER_ARGUMENT,
			       memory, NULL };
	int remarks[2];
	if (!remarks_open(remarks))
		return error_from_errno(err, "cannot start a worker");
	const int fds[] = {
		[STDIN_FILENO] = SPAWN_NOTHING, [STDOUT_FILENO] = SPAWN_NOTHING,
		[STDERR_FILENO] = remarks[1],	[WORKER_CHANNEL_FD] = socket,
		[WORKER_SCRATCH_FD] = scratch,	[WORKER_WINDOW_FD] = window,
	};
	bool ok = spawn_self(argv, fds, COUNT_OF(fds), worker->limits.niceness, &worker->pid, err);
	close(remarks[1]);
	if (ok)
		worker->remarks_fd = remarks[0];
	else
		close(remarks[0]);
	return ok;
}

static bool start_with(struct worker *worker, int scratch, int window, struct error *err)
{
	int ends[2];
	struct window *shared = worker->channel.window = window < 0 ? NULL : window_map(window);
	if (!shared || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(err, "cannot start a worker");
	bool is_started = spawn(worker, ends[1], scratch, window, err);
	close(ends[1]);
	if (!is_started) {
		close(ends[0]);
		return false;
	}
	worker->channel = (struct channel){
		.fd = ends[0],
		.cancel_fd = worker->cancel_fd,
		.max_size = MAX_REPLY_SIZE,
		.window = shared,
	};
	return true;
}

static bool start_process(struct worker *worker, struct error *err)
{
	struct spool scratch = spool_in(&worker->store->folder, 0);
	scratch.may_use_reserve = true; // or a full disk would leave every lane without workers
	bool ok = spool_write(&scratch, (struct bytes){ 0 }, err);
	int window = ok ? window_create() : -1;
	ok = ok && start_with(worker, scratch.content.fd, window, err);
	if (window >= 0)
		close(window);
	spool_deinit(&scratch);
	return ok;
}

// Returns the wait status. A worker holds nothing that needs saving, so it is simply killed.
static int end_process(struct worker *worker)
{
	int status = spawn_end(worker->pid);
	close(worker->channel.fd);
	remarks_log(worker->remarks_fd, worker->pid);
	worker->pid = 0;
	return status;
}

void worker_stop(struct worker *worker)
{
	if (worker->pid)
		end_process(worker);
	window_unmap(worker->channel.window);
	worker->channel.window = NULL;
	answers_forget(&worker->answers);
}

void worker_equip_to_unpack(struct worker *worker)
{
	if (!worker->unpacks)
		worker_stop(worker);
	worker->unpacks = true;
}

// After any failure the conversation is out of step, so the process has to go.
static enum outcome judge(struct worker *worker, enum channel_status status, struct error *err)
{
	if (status == CHANNEL_OK)
		return OUTCOME_DONE;
	int end = end_process(worker);
	if (status == CHANNEL_LATE || status == CHANNEL_BROKEN)
		meter_tick(&worker->store->meters,
			   status == CHANNEL_LATE ? METER_WORKER_STALLED : METER_WORKER_DIED);
	if (status == CHANNEL_CANCELLED)
		error_set(err, ERR_IO, "the server is stopping");
	else if (status == CHANNEL_NO_MEMORY)
		error_no_memory(err);
	else if (status == CHANNEL_LATE)
		error_set(err, ERR_LIMIT,
			  "its worker stalled for %" PRId64 " s (see --worker-timeout)",
			  worker->limits.timeout / SECOND);
	else if (WIFSIGNALED(end))
		error_set(err, ERR_IO, "its worker died of signal %d", WTERMSIG(end));
	else
		error_set(err, ERR_IO, "its worker exited with status %d", WEXITSTATUS(end));
	return status == CHANNEL_LATE || status == CHANNEL_BROKEN ? OUTCOME_LOST : OUTCOME_TROUBLE;
}

static bool send_rules(struct worker *worker, struct error *err)
{
	struct letter letter = { .type = MESSAGE_RULES,
				 .bulk = buffer_bytes(&worker->store->grouping_rules) };
	return letter.bulk.size == 0 || worker_tell(worker, &letter, err) == OUTCOME_DONE;
}

bool worker_prepare(struct worker *worker, struct error *err)
{
	// One that died while it was idle must not count against this input.
	bool is_new =
		!worker->pid || poll(&(struct pollfd){ worker->channel.fd, POLLIN, 0 }, 1, 0) > 0;
	if (is_new)
		worker_stop(worker);
	bool ok = !is_new || start_process(worker, err);
	worker->channel.deadline = clock_steady() + worker->limits.timeout;
	return ok && (!is_new || send_rules(worker, err));
}

enum outcome worker_ask(struct worker *worker, struct letter *request, struct error *err)
{
	if (worker_prepare(worker, err))
		return worker_tell(worker, request, err);
	buffer_deinit(&request->fields);
	return OUTCOME_TROUBLE;
}

enum outcome worker_tell(struct worker *worker, struct letter *letter, struct error *err)
{
	return judge(worker, channel_send(&worker->channel, letter), err);
}

static enum outcome read_failure(struct worker *worker, struct cursor *fields, struct error *err)
{
	uint64_t code = cursor_uleb(fields);
	const char *text = take_text(fields) ?: "";
	if (code == ERR_NO_MEMORY) {
		end_process(worker);
		meter_tick(&worker->store->meters, METER_WORKER_OUT_OF_MEMORY);
		error_set(err, ERR_LIMIT,
			  "its worker needed more than %" PRIu64 " MiB (see --worker-memory)",
			  worker->limits.memory / MIB);
		return OUTCOME_LOST;
	}
	bool is_verdict = code >= ERR_WRONG_KIND && code <= ERR_LIMIT;
	error_set(err, is_verdict || code == ERR_IO ? (enum error_code)code : ERR_MALFORMED, "%s",
		  text);
	return code == ERR_IO ? OUTCOME_TROUBLE : OUTCOME_REFUSED;
}

enum outcome worker_listen(struct worker *worker, struct message *message, struct error *err)
{
	bool late = clock_steady() > worker->channel.deadline; // it may talk without end
	enum outcome outcome = judge(
		worker, late ? CHANNEL_LATE : channel_receive(&worker->channel, message), err);
	if (outcome == OUTCOME_DONE && message->type == MESSAGE_FAILED)
		return read_failure(worker, &message->fields, err);
	return outcome;
}

enum outcome worker_check_reply(struct worker *worker, const struct message *reply,
				struct error *err)
{
	bool sound = reply->type == MESSAGE_DONE && !reply->fields.failed;
	return judge(worker, sound ? CHANNEL_OK : CHANNEL_BROKEN, err);
}
