#include "server/server.h"

#include "base/log.h"
#include "server/connection.h"

#define DRAIN_TIME 30000
#define ACCEPT_RETRY_TIME 100

static void close_handle(uv_handle_t *handle, void *unused)
{
	(void)unused;
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

void server_connection_ended(struct server *server)
{
	if (server->is_draining && LIST_EMPTY(&server->connections))
		uv_walk(&server->loop, close_handle, NULL);
}

static void end_patience(uv_timer_t *timer)
{
	log_warning("closing the connections that have not finished");
	struct server *server = timer->loop->data;
	store_interrupt(server->api->store);
	connections_drop(server);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct server *server = handle->loop->data;
	if (server->is_draining) {
		end_patience(&server->timer);
		return;
	}
	server->is_draining = true;
	close_handle((uv_handle_t *)&server->listener, NULL);
	log_info("stopping for SIG%s, once requests in flight have finished", sigabbrev_np(number));
	uv_timer_start(&server->timer, end_patience, DRAIN_TIME, 0);
	connections_drain(server);
	server_connection_ended(server);
}

// libuv offers no further client until this one has been taken.
static void accept_client(uv_timer_t *timer)
{
	if (!connection_accept(timer->loop->data))
		uv_timer_start(timer, accept_client, ACCEPT_RETRY_TIME, 0);
}

static void on_client(uv_stream_t *listener, int status)
{
	struct server *server = listener->loop->data;
	if (status == 0)
		accept_client(&server->timer);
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
	status = status ?: uv_timer_init(loop, &server->timer);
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

bool server_run(const struct settings *settings, const struct api *api, struct error *err)
{
	struct server server = {
		.api = api,
		.stall_timeout = settings->stall_timeout,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int status = uv_loop_init(&server.loop);
	if (status != 0)
		return error_set(err, ERR_IO, "cannot start the event loop: %s",
				 uv_strerror(status));
	server.loop.data = &server;

	struct sockaddr_storage address = settings->address;
	status = start_listening(&server, &address);
	if (status == 0)
		log_info("listening on http://%s", describe_address(&address).text);
	else
		uv_walk(&server.loop, close_handle, NULL);
	uv_run(&server.loop, UV_RUN_DEFAULT);
	uv_loop_close(&server.loop);
	return status == 0 ||
	       error_set(err, ERR_IO, "cannot listen on %s: %s; name another address with --listen",
			 describe_address(&address).text, uv_strerror(status));
}
