// The server's handle on a worker: a child process, started when first needed, that parses what
// strangers send. A handle belongs to one thread, which must outlive the process.
#pragma once

#include "store/jobs/answers.h"
#include "store/jobs/channel.h"
#include "store/store.h"

#include <sys/types.h>

// How an attempt at a piece of work ended. All but the first two come with an error.
enum outcome {
	OUTCOME_DONE,
	OUTCOME_AGAIN,	 // something that it needs is on its way
	OUTCOME_REFUSED, // the input is at fault, and always will be
	OUTCOME_LOST,	 // the worker died, stalled or ran out of memory: perhaps the input's fault
	OUTCOME_TROUBLE, // the server is at fault, or is stopping
};

#define MAX_STRIKES 2
#define MAX_REPLY_SIZE (64 * MIB)

// Counts a lost worker against the input, and turns the last strike into OUTCOME_REFUSED.
enum outcome count_strike(enum outcome outcome, int64_t *strikes, struct error *err);

struct worker_limits {
	uint64_t memory; // bytes
	int64_t timeout; // milliseconds
	int niceness;
};

struct worker {
	struct store *store;
	struct worker_limits limits;
	int cancel_fd; // once this is readable, work in progress ends in OUTCOME_TROUBLE
	bool unpacks;

	pid_t pid;		// 0 while there is no process
	int remarks_fd;		// the process's: see worker_remarks.h
	struct channel channel; // whose window lasts until the next process, or worker_stop
	struct answers answers; // the same
};

// A process cannot load libarchive once it is in its sandbox. From now on, each does so first.
void worker_equip_to_unpack(struct worker *worker);
// Sees to it that there is a process, and starts the clock.
bool worker_prepare(struct worker *worker, struct error *err);
// The same, and sends it a request.
enum outcome worker_ask(struct worker *worker, struct letter *request, struct error *err);
enum outcome worker_tell(struct worker *worker, struct letter *letter, struct error *err);
// Takes the next message. MESSAGE_FAILED becomes the outcome that its error calls for.
enum outcome worker_listen(struct worker *worker, struct message *message, struct error *err);
// Call once the fields of what should be MESSAGE_DONE have been read, before trusting them.
enum outcome worker_check_reply(struct worker *worker, const struct message *reply,
				struct error *err);

void worker_stop(struct worker *worker);
