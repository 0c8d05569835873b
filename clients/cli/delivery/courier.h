// Sends fresh dumps on a thread of its own, so that a slow server holds up no traced process, and
// tells how each fared. A dump gets one try, as it is safe on disk. Only the main thread calls
// these, and the remote is the courier's while it is busy.
#pragma once

#include "clients/cli/delivery/notice.h"
#include "clients/cli/remote.h"

#include <pthread.h>

#define COURIER_MEMORY 64 // more than a spool holds

struct courier {
	struct remote *remote;
	struct audience audience;
	atomic_bool called_off;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock; // guards these two
	VECTOR(struct notice) queue;
	bool is_busy;

	// The thread's own.
	size_t unsent;
	uint64_t rests_until; // after the server's failure, which is kept for the dumps meanwhile
	struct error servers_failure;
	// A spool is sent whole, so a dump may go before its notice's turn.
	struct logged_try {
		char name[NAME_MAX + 1];
		struct receipt receipt;
	} log[COURIER_MEMORY];
	size_t logged;
};

void courier_init(struct courier *courier, struct remote *remote, struct audience audience);
// Calls off what is not yet sent, and tells of that too.
void courier_deinit(struct courier *courier);

// Copies the notice, and does not wait.
void courier_hand(struct courier *courier, const struct notice *notice);
// The process gets a SIGCHLD when this stops being true.
bool courier_is_busy(struct courier *courier);
// Waits until it is idle, and returns whether every dump so far has arrived.
bool courier_wait(struct courier *courier);
