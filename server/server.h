// The event loop: it admits clients, keeps time for them, and drains on a signal. It all belongs to
// the main thread, except what `lock` guards.
#pragma once

#include "api/api.h"
#include "server/resting.h"
#include "server/settings.h"
#include "server/shedding.h"

#include <sys/queue.h>
#include <uv.h>

struct server {
	const struct api *api;
	uint64_t stall_timeout;
	uv_loop_t loop;
	uv_tcp_t listener;
	uv_signal_t signals[2];
	uv_timer_t patrol; // runs while there are clients
	uv_timer_t drain_timer;
	struct resting resting;
	struct budget budget; // its claims are the connections
	struct shedding shedding;
	uint64_t shed_count, next_shed_report;
	uint64_t reply_memory; // of those that are being written
	bool is_draining;
	char input[256 * KIB]; // every read lands here, so an idle connection needs no buffer

	uv_async_t wakeup;
	pthread_mutex_t lock; // over `woken`
	SLIST_HEAD(, connection) woken;
};

// Serves until SIGTERM or SIGINT, and then until what is in flight has finished. If there
// is an invitation (see store/sessions.h), it offers a link with that.
bool server_run(const struct settings *settings, const struct api *api, const char *invitation,
		struct error *err);

void server_connection_ended(struct server *server);
