// The event loop: it listens, and drains on a signal. It all belongs to the main thread, except
// what `lock` guards.
#pragma once

#include "api/api.h"
#include "server/settings.h"

#include <sys/queue.h>
#include <uv.h>

struct server {
	const struct api *api;
	uint64_t stall_timeout;
	uv_loop_t loop;
	uv_tcp_t listener;
	uv_signal_t signals[2];
	uv_timer_t timer; // to accept again, and later to end the draining
	LIST_HEAD(, connection) connections;
	bool is_draining;
	char input[64 * KIB]; // every read lands here, so an idle connection needs no buffer

	uv_async_t wakeup;
	pthread_mutex_t lock; // over `woken`
	SLIST_HEAD(, connection) woken;
};

// Serves until SIGTERM or SIGINT, and then until what is in flight has finished.
bool server_run(const struct settings *settings, const struct api *api, struct error *err);

void server_connection_ended(struct server *server);
