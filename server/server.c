#include "server/server.h"

#include "base/log.h"
#include "server/connection.h"
#include "server/invitation.h"
#include "server/patrol.h"
#include "server/readiness.h"

#include <inttypes.h>
#include <sys/resource.h>

#define DRAIN_TIME 30000
#define PATROL_INTERVAL 100
// For the catalog, the workers and their jobs, and the files that a step opens and closes again.
#define OWN_FILES 64
#define OWN_FILES_PER_THREAD 16
#define FILES_PER_LEADER 72 // which goes past the limit, by all the files of a form

static void close_handle(uv_handle_t *handle, void *unused)
{
	(void)unused;
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

// libuv offers no further client until this one has been taken, so the rest wait in the kernel.
static void admit_client(struct server *server)
{
	struct budget *budget = &server->budget;
	if (budget->is_socket_awaited && budget->held.of[SOCKETS] < budget->limits.of[SOCKETS])
		budget->is_socket_awaited = !connection_accept(server);
}

void server_connection_ended(struct server *server)
{
	admit_client(server);
	if (server->is_draining && LIST_EMPTY(&server->budget.claims))
		uv_walk(&server->loop, close_handle, NULL);
}

static void end_patience(uv_timer_t *timer)
{
	log_warning("closing the connections that have not finished");
	struct server *server = timer->loop->data;
	store_interrupt(server->api->store);
	close_all_connections(server);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct server *server = handle->loop->data;
	if (server->is_draining) {
		end_patience(&server->drain_timer);
		return;
	}
	server->is_draining = true;
	server->budget.is_socket_awaited = false;
	close_handle((uv_handle_t *)&server->listener, NULL);
	log_info("stopping for SIG%s, once requests in flight have finished", sigabbrev_np(number));
	uv_timer_start(&server->drain_timer, end_patience, DRAIN_TIME, 0);
	close_idle_connections(server);
	server_connection_ended(server);
}

static void patrol(uv_timer_t *timer)
{
	struct server *server = timer->loop->data;
	admit_client(server); // in case there was no memory for it
	patrol_connections(server);
	if (LIST_EMPTY(&server->budget.claims) && !server->budget.is_socket_awaited)
		uv_timer_stop(timer);
}

static void on_client(uv_stream_t *listener, int status)
{
	struct server *server = listener->loop->data;
	if (status != 0)
		return;
	server->budget.is_socket_awaited = true;
	admit_client(server);
	if (!uv_is_active((uv_handle_t *)&server->patrol))
		uv_timer_start(&server->patrol, patrol, PATROL_INTERVAL, PATROL_INTERVAL);
}

static void on_wakeup(uv_async_t *wakeup)
{
	connections_wake(wakeup->loop->data);
}

struct endpoint {
	char text[INET6_ADDRSTRLEN + 16];
};

static struct endpoint describe_address(const struct sockaddr_storage *address)
{
	struct endpoint endpoint;
	char host[INET6_ADDRSTRLEN] = "", port[8] = "";
	getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port,
		    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(endpoint.text, sizeof endpoint.text,
		 address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	return endpoint;
}

// Returns one of libuv's errors. On success the address holds the port that was picked.
static int start_listening(struct server *server, struct sockaddr_storage *address)
{
	uv_loop_t *loop = &server->loop;
	int status = uv_async_init(loop, &server->wakeup, on_wakeup);
	status = status ?: uv_timer_init(loop, &server->patrol);
	status = status ?: uv_timer_init(loop, &server->drain_timer);
	status = status ?: resting_start(&server->resting, loop, server->api->store);
	for (size_t i = 0; i < COUNT_OF(server->signals); i++) {
		status = status ?: uv_signal_init(loop, &server->signals[i]);
		status = status
				 ?: uv_signal_start(&server->signals[i], on_signal,
						    i ? SIGINT : SIGTERM);
	}
	status = status ?: uv_tcp_init(loop, &server->listener);
	status = status ?: uv_tcp_bind(&server->listener, (struct sockaddr *)address, 0);
	status = status ?: uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_client);
	return status
		       ?: uv_tcp_getsockname(&server->listener, (struct sockaddr *)address,
					     &(int){ sizeof *address });
}

static struct holdings choose_limits(const struct settings *settings)
{
	struct rlimit files = { .rlim_cur = 1024 };
	getrlimit(RLIMIT_NOFILE, &files);
	uint64_t own = OWN_FILES + FILES_PER_LEADER * MAX_LEADERS +
		       (uint64_t)OWN_FILES_PER_THREAD * settings->threads;
	uint64_t spare = files.rlim_cur - min_u64(own, files.rlim_cur / 2);
	uint64_t sockets = min_u64(settings->max_connections, spare / 4 * 3);
	if (sockets < settings->max_connections)
		log_info("taking %" PRIu64
			 " connections at once; for more, raise the limit on open "
			 "files (ulimit -n)",
			 sockets);
	return (struct holdings){ {
		[MEMORY] = settings->request_memory,
		[DISK] = settings->request_disk,
		[FILES] = spare - sockets,
		[SOCKETS] = sockets,
	} };
}

bool server_run(const struct settings *settings, const struct api *api, const char *invitation,
		struct error *err)
{
	struct server server = {
		.api = api,
		.stall_timeout = settings->stall_timeout,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	budget_init(&server.budget, choose_limits(settings), settings->threads);
	patrol_init(&server);
	int status = uv_loop_init(&server.loop);
	if (status != 0)
		return error_set(err, ERR_IO, "cannot start the event loop: %s",
				 uv_strerror(status));
	server.loop.data = &server;

	struct sockaddr_storage address = settings->address;
	status = start_listening(&server, &address);
	if (status == 0) {
		invitation_offer(api, describe_address(&address).text, invitation);
		log_info("listening on http://%s", describe_address(&address).text);
		readiness_announce();
	} else {
		uv_walk(&server.loop, close_handle, NULL);
	}
	uv_run(&server.loop, UV_RUN_DEFAULT);
	uv_loop_close(&server.loop);
	return status == 0 ||
	       error_set(err, ERR_IO, "cannot listen on %s: %s; name another address with --listen",
			 describe_address(&address).text, uv_strerror(status));
}
