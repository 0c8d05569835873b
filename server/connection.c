#include "server/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

// Past this much unread body the socket is left alone, and TCP slows the sender down.
#define MAX_WAITING_BODY (256 * KIB)
#define SCARCE_READ_SIZE (64 * KIB)
// The kernel would take megabytes for a client that reads nothing, and hide a slow one's progress.
#define MAX_UNSENT (128 * KIB)
// Closing with input unread resets the connection, which can destroy a refusal on its way to a
// client that is still sending. So the rest is read and thrown away, within these times.
#define LINGER_QUIET_TIME 5000
#define LINGER_TOTAL_TIME 30000

// A callback notes what happened and then calls this, last: it may free the connection.
static void advance(struct connection *c);

static void on_closed(uv_handle_t *handle)
{
	struct connection *c = handle->data;
	c->is_closed = true;
	advance(c);
}

void connection_drop(struct connection *c)
{
	if (c->is_dropped)
		return;
	c->is_dropped = true;
	uv_close((uv_handle_t *)&c->socket, on_closed);
}

// Accounts

static uint64_t now(const struct connection *c)
{
	return uv_now(&c->server->loop);
}

static void count_holdings(struct connection *c)
{
	if (c->activity != STEPPING)
		c->exchange_held =
			c->exchange ? exchange_holdings(c->exchange) : (struct holdings){ 0 };
	struct holdings held = c->exchange_held;
	held.of[MEMORY] +=
		c->backlog.capacity + (c->exchange ? parser_memory(&c->exchange->parser) : 0);
	held.of[SOCKETS] = 1;
	budget_set(&c->server->budget, &c->claim, held);
}

static void credit(struct connection *c, uint64_t size)
{
	const struct holdings *held = &c->claim.held;
	pace_credit(&c->claim.pace, now(c), size, held->of[MEMORY] + held->of[DISK]);
}

void connection_credit_output(struct connection *c)
{
	size_t unsent = uv_stream_get_write_queue_size((uv_stream_t *)&c->socket);
	credit(c, c->unsent - unsent);
	c->unsent = unsent;
}

// A head, a body, a reply and the wait for the next request are each timed on their own.
static void restart_pace(struct connection *c)
{
	c->claim.pace = (struct pace){ 0 };
}

static bool is_waiting_for_client(const struct connection *c)
{
	if (c->is_dropped || c->activity == STEPPING)
		return false;
	if (!c->exchange)
		return !c->has_input;
	// Being in line is no excuse for silence, so long as more would be read, or at least
	// noticed.
	const struct parser *parser = &c->exchange->parser;
	if (c->claim.line)
		return c->is_reading && !parser->is_complete && !parser->expects_continue &&
		       !parser->refusal.status;
	return c->exchange->request.phase != PHASE_WAITING;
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
	struct budget *budget = &c->server->budget;
	const struct spool_tally *spools = &c->exchange->request.spools;
	c->activity = IDLE;
	budget_end_step(budget, &c->claim);
	if (spools->disk > 0)
		budget->disk_room = spools->disk_room;
	advance(c);
}

// Returns false if it has to wait its turn.
static bool start_step(struct connection *c, void (*step)(struct exchange *exchange))
{
	struct budget *budget = &c->server->budget;
	struct wish wish = exchange_wish(c->exchange);
	count_holdings(c);
	if (!budget_ask(budget, &c->claim, wish))
		return false;
	c->exchange_held.of[FILES] += wish.files;
	c->exchange->request.spools.is_memory_short = budget_is_memory_short(budget, &c->claim);
	c->activity = STEPPING;
	c->step = step;
	uv_queue_work(&c->server->loop, &c->work, run_step, after_step);
	return true;
}

// Under pressure every step goes to the pool, which is to say through the budget's lines.
static bool serve(struct connection *c)
{
	c->exchange->request.spools.is_memory_short =
		budget_is_memory_short(&c->server->budget, &c->claim);
	return (!c->claim.line && exchange_serve_briskly(c->exchange)) ||
	       start_step(c, exchange_serve);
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
			connection_drop(c);
			return (struct bytes){ 0 };
		}
		restart_pace(c);
	}
	struct parser *parser = &c->exchange->parser;
	if (parser->is_complete || parser->refusal.status)
		return input;
	bool had_head = parser->has_head;
	size_t body_size = parser->body.size;
	input = bytes_from(input, parser_feed(parser, input));
	if (parser->has_head && !had_head) // a head gets one timeout in all, however it trickles
		restart_pace(c);
	credit(c, parser->body.size - body_size);
	return input;
}

// The size is as libuv gives it.
static void take_input(struct connection *c, ssize_t size)
{
	if (size == UV_EOF) {
		c->has_ended = true;
	} else if (size < 0) {
		connection_drop(c);
	} else if (c->is_last) {
		c->quiet_end = now(c) + LINGER_QUIET_TIME;
	} else {
		struct bytes rest =
			parse(c, (struct bytes){ (uint8_t *)c->server->input, (size_t)size });
		buffer_append(&c->backlog, rest.data, rest.size);
		if (c->backlog.failed)
			connection_drop(c);
	}
}

static int descriptor(const struct connection *c)
{
	int fd = -1;
	uv_fileno((const uv_handle_t *)&c->socket, &fd);
	return fd;
}

// Reads as libuv would, but now.
static ssize_t read_socket(struct connection *c, size_t wanted, int flags)
{
	ssize_t size = recv(descriptor(c), c->server->input, wanted, flags);
	if (size >= 0)
		return size ?: UV_EOF;
	return errno == EAGAIN || errno == EINTR ? 0 : uv_translate_sys_error(errno);
}

// A usual crash comes in one read, and so takes one step.
static unsigned read_size(const struct connection *c)
{
	return budget_is_memory_short(&c->server->budget, &c->claim) ? SCARCE_READ_SIZE
								     : sizeof c->server->input;
}

static void lend_buffer(uv_handle_t *socket, size_t wanted, uv_buf_t *buffer)
{
	(void)wanted;
	const struct connection *c = socket->data;
	struct server *server = c->server;
	bool may_read = c->is_last || budget_allows_reading(&server->budget, &c->claim);
	*buffer = uv_buf_init(server->input, may_read ? read_size(c) : 0);
}

// Only a client that has sent something gets in line for memory. A silent one stays on the clock,
// and one that has gone gives back what it held.
static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *buffer)
{
	struct connection *c = socket->data;
	if (buffer->len == 0 && size == UV_ENOBUFS) {
		size = read_socket(c, 1, MSG_PEEK);
		c->has_input = size > 0;
		c->input_since = now(c);
	}
	if (!c->has_input)
		take_input(c, size);
	advance(c);
}

static bool is_overdue(const struct connection *c)
{
	return now(c) - c->input_since > shedding_patience(&c->server->shedding) &&
	       budget_is_awaited(&c->server->budget, MEMORY);
}

// It reads at once, before anyone else can take the memory that it was called for.
static bool read_in_turn(struct connection *c)
{
	if (!c->has_input ||
	    !budget_ask(&c->server->budget, &c->claim, (struct wish){ .memory = true }))
		return false;
	bool is_new = !c->exchange;
	c->has_input = false;
	take_input(c, read_socket(c, read_size(c), 0));
	if (is_new && c->exchange)
		c->exchange->request.is_overdue = is_overdue(c);
	return true;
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
	bool is_short = budget_is_memory_short(&c->server->budget, &c->claim);
	size_t waiting = c->exchange ? c->exchange->parser.body.size : 0;
	bool is_full = c->has_input || c->backlog.size > 0 ||
		       (is_short ? waiting > 0 : waiting >= MAX_WAITING_BODY);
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
		connection_drop(c);
	connection_credit_output(c);
	advance(c);
}

static void start_write(struct connection *c, struct bytes first, struct bytes second)
{
	uv_buf_t pieces[] = { { (char *)first.data, first.size },
			      { (char *)second.data, second.size } };
	uv_stream_t *socket = (uv_stream_t *)&c->socket;
	budget_leave_line(&c->server->budget, &c->claim);
	if (uv_write(&c->write, socket, pieces, second.size ? 2 : 1, after_write) != 0) {
		connection_drop(c);
		return;
	}
	c->activity = WRITING;
	c->unsent = first.size + second.size;
}

// A reply that the store has made took its memory without asking, and a small request can have a
// large one. Each such request may be sent again.
static void afford_reply(struct connection *c)
{
	struct server *server = c->server;
	struct response *response = &c->exchange->request.response;
	if (c->exchange->has_waited && response->body.memory.size > MAX_UNSENT &&
	    server->reply_memory >= server->budget.limits.of[MEMORY]) {
		response_deinit(response);
		respond_problem(response, 503,
				"send this request again later: replies that have yet to be read "
				"have used up the server's --request-memory");
	}
	c->reply_memory = response->body.memory.capacity;
	server->reply_memory += c->reply_memory;
}

static void begin_reply(struct connection *c)
{
	struct exchange *exchange = c->exchange;
	const struct parser *parser = &exchange->parser;
	c->is_last = !parser->is_complete || !parser->keep_alive || c->server->is_draining ||
		     c->is_shed || c->server->budget.is_socket_awaited;
	c->has_input &= !c->is_last;
	restart_pace(c);
	afford_reply(c);
	exchange_begin_reply(exchange, !c->is_last);
	struct bytes body = buffer_bytes(&exchange->request.response.body.memory);
	if (exchange->reply_head.failed)
		connection_drop(c);
	else
		start_write(c, buffer_bytes(&exchange->reply_head),
			    parser->is_head_method ? (struct bytes){ 0 } : body);
}

static bool continue_file(struct connection *c)
{
	struct exchange *exchange = c->exchange;
	if (exchange->piece.size > 0 && !c->is_dropped) {
		start_write(c, buffer_bytes(&exchange->piece), (struct bytes){ 0 });
		exchange->piece.size = 0;
		return true;
	}
	exchange->is_abandoned = c->is_dropped || exchange->parser.is_head_method;
	return start_step(c, exchange_read_file);
}

static void after_shutdown(uv_shutdown_t *shutdown, int status)
{
	if (status < 0)
		connection_drop(shutdown->handle->data);
}

static void end_exchange(struct connection *c)
{
	const struct parser *parser = &c->exchange->parser;
	bool is_all_said = parser->is_complete && !parser->keep_alive && c->backlog.size == 0;
	if (is_all_said || c->is_shed || c->exchange->is_cut_short)
		connection_drop(c);
	c->server->reply_memory -= c->reply_memory;
	c->reply_memory = 0;
	exchange_destroy(c->exchange);
	c->exchange = NULL;
	restart_pace(c);
	if (c->is_last && !c->is_dropped) {
		clear_backlog(c);
		c->linger_end = now(c) + LINGER_TOTAL_TIME;
		c->quiet_end = now(c) + LINGER_QUIET_TIME;
		uv_shutdown(&c->shutdown, (uv_stream_t *)&c->socket, after_shutdown);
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
	if (c->has_ended || (c->server->is_draining && !c->linger_end && !c->has_input))
		connection_drop(c);
	return !c->is_dropped && read_in_turn(c);
}

static bool reply(struct connection *c)
{
	if (c->exchange->reply_head.size == 0 && !c->is_dropped)
		begin_reply(c);
	else if (c->exchange->request.response.body.in_file)
		return continue_file(c);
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
		return serve(c);
	}
	if (is_new || !parser->expects_continue)
		return read_in_turn(c);
	parser->expects_continue = false;
	start_write(c, bytes_of_string("HTTP/1.1 100 Continue\r\n\r\n"), (struct bytes){ 0 });
	return true;
}

static bool resume(struct connection *c)
{
	if (!c->is_woken || !serve(c))
		return false;
	c->is_woken = false;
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
	return resume(c);
}

static void proceed(struct connection *c)
{
	struct server *server = c->server;
	do
		count_holdings(c);
	while (c->activity == IDLE && take_action(c));
	if (!c->is_dropped)
		regulate_reading(c);
	pace_run(&c->claim.pace, now(c), is_waiting_for_client(c));
	if (!c->is_closed || c->exchange)
		return;
	budget_remove(&server->budget, &c->claim);
	clear_backlog(c);
	free(c);
	server_connection_ended(server);
}

void connections_call_waiting(struct server *server)
{
	for (struct claim *claim; (claim = budget_call_next(&server->budget));)
		proceed((struct connection *)claim);
}

static void advance(struct connection *c)
{
	struct server *server = c->server;
	proceed(c);
	connections_call_waiting(server);
}

bool connection_accept(struct server *server)
{
	struct connection *c = calloc(1, sizeof *c);
	if (!c)
		return false;
	c->server = server;
	budget_add(&server->budget, &c->claim);
	uv_tcp_init(&server->loop, &c->socket);
	c->socket.data = c->work.data = c->write.data = c;
	if (uv_accept((uv_stream_t *)&server->listener, (uv_stream_t *)&c->socket) == 0) {
		uv_tcp_nodelay(&c->socket, true);
		setsockopt(descriptor(c), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ MAX_UNSENT },
			   sizeof(int));
	} else {
		connection_drop(c);
	}
	proceed(c);
	return true;
}

void connection_cut_off(struct connection *c, int status, const char *why, const char *limit)
{
	struct exchange *exchange = c->exchange;
	if (!exchange || c->activity == WRITING || exchange->request.phase == PHASE_ANSWERED)
		connection_drop(c);
	else if (!exchange->parser.refusal.status)
		respond_problem(&exchange->parser.refusal, status, "%s the server's %s", why,
				limit);
	proceed(c);
}
