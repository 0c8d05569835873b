#include "server/connection.h"

#include "server/exchange.h"

#include <stdlib.h>

// Past this much unread body the socket is left alone, and TCP slows the sender down.
#define MAX_WAITING_BODY (256 * KIB)
// Closing with input unread resets the connection, which can destroy a refusal on its way to a
// client that is still sending. So the rest is read and thrown away, within these times.
#define LINGER_QUIET_TIME 5000
#define LINGER_TOTAL_TIME 30000

struct connection {
	struct server *server;
	LIST_ENTRY(connection) link;
	SLIST_ENTRY(connection) woken_link;
	uv_tcp_t socket;
	uv_timer_t timer;
	int open_handles;

	struct exchange *exchange; // NULL between requests
	struct buffer backlog;	   // pipelined input that waits for its turn
	size_t backlog_start;

	// At most one thing is under way at a time.
	enum {
		IDLE,
		STEPPING,
		WRITING
	} activity;
	void (*step)(struct exchange *exchange);
	uv_work_t work;
	uv_write_t write;
	size_t unsent; // when the timer last looked
	uv_shutdown_t shutdown;
	uint64_t linger_end; // 0 until the last reply has been sent

	bool is_reading;
	bool is_woken;	 // the store has notified the request's completion
	bool is_last;	 // no request after this one is read
	bool has_ended;	 // the client will send no more
	bool is_dropped; // the socket is closed, or closing
};

// A callback notes what happened and then calls this, last: it may free the connection.
static void advance(struct connection *c);

static void on_closed(uv_handle_t *handle)
{
	struct connection *c = handle->data;
	c->open_handles--;
	advance(c);
}

static void drop(struct connection *c)
{
	if (c->is_dropped)
		return;
	c->is_dropped = true;
	uv_close((uv_handle_t *)&c->socket, on_closed);
	uv_close((uv_handle_t *)&c->timer, on_closed);
}

// Time

static void on_timeout(uv_timer_t *timer);

static void note_progress(struct connection *c)
{
	if (c->is_dropped)
		return;
	if (c->linger_end && uv_now(&c->server->loop) > c->linger_end)
		drop(c);
	else
		uv_timer_start(&c->timer, on_timeout,
			       c->linger_end ? LINGER_QUIET_TIME : c->server->stall_timeout, 0);
}

static void on_timeout(uv_timer_t *timer)
{
	struct connection *c = timer->data;
	struct exchange *exchange = c->exchange;
	size_t unsent = uv_stream_get_write_queue_size((uv_stream_t *)&c->socket);
	if (!exchange || (c->activity == WRITING && unsent == c->unsent))
		drop(c);
	else if (c->activity == IDLE && exchange->request.phase != PHASE_WAITING)
		respond_problem(&exchange->parser.refusal, 408,
				"the request stalled for longer than the server's --stall-timeout");
	// Otherwise the client is reading, or it is we who keep it waiting.
	c->unsent = unsent;
	note_progress(c);
	advance(c);
}

// Steps on the pool

static void run_step(uv_work_t *work)
{
	struct connection *c = work->data;
	c->step(c->exchange);
}

static void after_step(uv_work_t *work, int status)
{
	(void)status;
	struct connection *c = work->data;
	c->activity = IDLE;
	note_progress(c);
	advance(c);
}

static void start_step(struct connection *c, void (*step)(struct exchange *exchange))
{
	c->activity = STEPPING;
	c->step = step;
	uv_queue_work(&c->server->loop, &c->work, run_step, after_step);
}

// Runs on a thread of the store's. The lock also keeps the server from ending under it.
static void wake(void *context)
{
	struct connection *c = context;
	struct server *server = c->server;
	pthread_mutex_lock(&server->lock);
	SLIST_INSERT_HEAD(&server->woken, c, woken_link);
	uv_async_send(&server->wakeup);
	pthread_mutex_unlock(&server->lock);
}

void connections_wake(struct server *server)
{
	pthread_mutex_lock(&server->lock);
	struct connection *c = SLIST_FIRST(&server->woken);
	SLIST_INIT(&server->woken);
	pthread_mutex_unlock(&server->lock);
	for (struct connection *next; c; c = next) {
		next = SLIST_NEXT(c, woken_link);
		c->is_woken = true;
		advance(c);
	}
}

// Input

// Returns what is left for a later request.
static struct bytes parse(struct connection *c, struct bytes input)
{
	if (!c->exchange) {
		while (input.size > 0 && (input.data[0] == '\r' || input.data[0] == '\n'))
			input = bytes_from(input, 1); // some clients end a body with a blank line
		if (input.size == 0)
			return input;
		c->exchange = exchange_create(c->server->api, wake, c);
		if (!c->exchange) {
			drop(c);
			return (struct bytes){ 0 };
		}
		note_progress(c);
	}
	struct parser *parser = &c->exchange->parser;
	if (parser->is_complete || parser->refusal.status)
		return input;
	input = bytes_from(input, parser_feed(parser, input));
	if (parser->has_head) // a head gets one timeout in all, however it trickles
		note_progress(c);
	return input;
}

static void lend_buffer(uv_handle_t *socket, size_t wanted, uv_buf_t *buffer)
{
	(void)wanted;
	struct server *server = ((struct connection *)socket->data)->server;
	*buffer = uv_buf_init(server->input, sizeof server->input);
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *buffer)
{
	struct connection *c = socket->data;
	if (size == UV_EOF) {
		c->has_ended = true;
	} else if (size < 0) {
		drop(c);
	} else if (c->linger_end) {
		note_progress(c);
	} else if (!c->is_last) {
		struct bytes rest =
			parse(c, (struct bytes){ (uint8_t *)buffer->base, (size_t)size });
		buffer_append(&c->backlog, rest.data, rest.size);
		if (c->backlog.failed)
			drop(c);
	}
	advance(c);
}

static void clear_backlog(struct connection *c)
{
	buffer_deinit(&c->backlog);
	c->backlog_start = 0;
}

static void parse_backlog(struct connection *c)
{
	struct bytes rest = parse(c, bytes_from(buffer_bytes(&c->backlog), c->backlog_start));
	c->backlog_start = c->backlog.size - rest.size;
	if (rest.size == 0)
		clear_backlog(c);
}

static void regulate_reading(struct connection *c)
{
	bool is_full = c->backlog.size > 0 ||
		       (c->exchange && c->exchange->parser.body.size >= MAX_WAITING_BODY);
	bool wanted = !c->has_ended && (c->is_last || !is_full);
	if (wanted && !c->is_reading)
		uv_read_start((uv_stream_t *)&c->socket, lend_buffer, on_read);
	if (!wanted && c->is_reading)
		uv_read_stop((uv_stream_t *)&c->socket);
	c->is_reading = wanted;
}

// Output

static void after_write(uv_write_t *write, int status)
{
	struct connection *c = write->data;
	c->activity = IDLE;
	if (status < 0)
		drop(c);
	note_progress(c);
	advance(c);
}

static void start_write(struct connection *c, struct bytes first, struct bytes second)
{
	uv_buf_t pieces[] = { { (char *)first.data, first.size },
			      { (char *)second.data, second.size } };
	uv_stream_t *socket = (uv_stream_t *)&c->socket;
	if (uv_write(&c->write, socket, pieces, second.size ? 2 : 1, after_write) != 0) {
		drop(c);
		return;
	}
	c->activity = WRITING;
	c->unsent = uv_stream_get_write_queue_size(socket);
}

static void begin_reply(struct connection *c)
{
	struct exchange *exchange = c->exchange;
	const struct parser *parser = &exchange->parser;
	c->is_last = !parser->is_complete || !parser->keep_alive || c->server->is_draining;
	exchange_begin_reply(exchange, !c->is_last);
	struct bytes body = buffer_bytes(&exchange->request.response.body.memory);
	if (exchange->reply_head.failed)
		drop(c);
	else
		start_write(c, buffer_bytes(&exchange->reply_head),
			    parser->is_head_method ? (struct bytes){ 0 } : body);
}

static void continue_file(struct connection *c)
{
	struct exchange *exchange = c->exchange;
	if (exchange->piece.size > 0 && !c->is_dropped) {
		start_write(c, buffer_bytes(&exchange->piece), (struct bytes){ 0 });
		exchange->piece.size = 0;
		return;
	}
	exchange->is_abandoned = c->is_dropped || exchange->parser.is_head_method;
	start_step(c, exchange_read_file);
}

static void after_shutdown(uv_shutdown_t *shutdown, int status)
{
	if (status < 0)
		drop(shutdown->handle->data);
}

static void end_exchange(struct connection *c)
{
	const struct parser *parser = &c->exchange->parser;
	bool is_all_said = parser->is_complete && !parser->keep_alive && c->backlog.size == 0;
	if (is_all_said || c->exchange->is_cut_short)
		drop(c);
	exchange_destroy(c->exchange);
	c->exchange = NULL;
	if (c->is_last && !c->is_dropped) {
		clear_backlog(c);
		c->linger_end = uv_now(&c->server->loop) + LINGER_TOTAL_TIME;
		uv_shutdown(&c->shutdown, (uv_stream_t *)&c->socket, after_shutdown);
		note_progress(c);
	}
}

// What to do next. Each of these returns whether it found something.

static bool between_requests(struct connection *c)
{
	if (c->is_dropped)
		return false;
	if (c->backlog.size > 0) {
		parse_backlog(c);
		return true;
	}
	if (c->has_ended || (c->server->is_draining && !c->linger_end))
		drop(c);
	return false;
}

static bool reply(struct connection *c)
{
	if (c->exchange->reply_head.size == 0 && !c->is_dropped)
		begin_reply(c);
	else if (c->exchange->request.response.body.in_file)
		continue_file(c);
	else
		end_exchange(c);
	return true;
}

static bool receive(struct connection *c)
{
	struct exchange *exchange = c->exchange;
	struct parser *parser = &exchange->parser;
	bool is_new = exchange->request.phase == PHASE_NEW;
	if (c->has_ended && !parser->is_complete && !parser->refusal.status)
		respond_problem(&parser->refusal, 400, "the request ends early; send it again");
	exchange->is_abandoned = c->is_dropped || parser->refusal.status;
	if (exchange->is_abandoned && is_new)
		return reply(c);
	if (exchange->is_abandoned || (is_new ? parser->has_head : exchange_has_body(exchange))) {
		exchange_take_body(exchange);
		start_step(c, exchange_serve);
		return true;
	}
	if (is_new || !parser->expects_continue)
		return false;
	parser->expects_continue = false;
	start_write(c, bytes_of_string("HTTP/1.1 100 Continue\r\n\r\n"), (struct bytes){ 0 });
	return true;
}

static bool take_action(struct connection *c)
{
	if (!c->exchange)
		return between_requests(c);
	if (c->exchange->request.phase == PHASE_ANSWERED)
		return reply(c);
	if (c->exchange->request.phase != PHASE_WAITING)
		return receive(c);
	if (!c->is_woken)
		return false;
	c->is_woken = false;
	start_step(c, exchange_serve);
	return true;
}

static void advance(struct connection *c)
{
	while (c->activity == IDLE && take_action(c))
		continue;
	if (!c->is_dropped)
		regulate_reading(c);
	if (c->open_handles > 0 || c->exchange)
		return;
	struct server *server = c->server;
	LIST_REMOVE(c, link);
	clear_backlog(c);
	free(c);
	server_connection_ended(server);
}

bool connection_accept(struct server *server)
{
	struct connection *c = calloc(1, sizeof *c);
	if (!c)
		return false;
	c->server = server;
	LIST_INSERT_HEAD(&server->connections, c, link);
	uv_tcp_init(&server->loop, &c->socket);
	uv_timer_init(&server->loop, &c->timer);
	c->open_handles = 2;
	c->socket.data = c->timer.data = c->work.data = c->write.data = c;
	if (uv_accept((uv_stream_t *)&server->listener, (uv_stream_t *)&c->socket) == 0)
		uv_tcp_nodelay(&c->socket, true);
	else
		drop(c);
	note_progress(c);
	advance(c);
	return true;
}

void connections_drain(struct server *server)
{
	for (struct connection *c = LIST_FIRST(&server->connections); c; c = LIST_NEXT(c, link))
		if (!c->exchange && !c->linger_end)
			drop(c);
}

void connections_drop(struct server *server)
{
	for (struct connection *c = LIST_FIRST(&server->connections); c; c = LIST_NEXT(c, link))
		drop(c);
}
