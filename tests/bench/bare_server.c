// The least that a durable crash server can do: it compresses each body, appends it to a file, and
// answers once that is synced. Bodies that arrive during one sync share the next.
//
// Takes a folder, prints its port on loopback, and serves until it is killed. Each core has a loop
// and a file of its own. Requests must have a Content-Length, and must not be pipelined.
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <llhttp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>
#include <zstd.h>

enum {
	ZSTD_LEVEL = 1, // as in unspoold
	READ_SIZE = 128 << 10,
};

struct bytes {
	char *data;
	size_t size, room;
};

struct connection {
	uv_tcp_t tcp;
	llhttp_t parser;
	struct bytes request; // read in place, so that the body is never copied
	size_t body_size;
	struct connection *next_waiting;
};

// Bodies that share a sync.
struct group {
	struct bytes compressed;
	struct connection *waiting;
};

struct core {
	uv_loop_t loop;
	uv_tcp_t listener;
	uv_thread_t thread;
	ZSTD_CCtx *zstd;
	int file;
	uv_work_t sync;
	struct group filling, syncing;
};

static void *allocated(void *memory)
{
	if (!memory)
		errx(1, "out of memory");
	return memory;
}

static void check(int status)
{
	if (status < 0)
		errx(1, "%s", uv_strerror(status));
}

static char *reserve(struct bytes *bytes, size_t more)
{
	if (bytes->room - bytes->size < more) {
		bytes->room = 2 * (bytes->size + more);
		bytes->data = allocated(realloc(bytes->data, bytes->room));
	}
	return bytes->data + bytes->size;
}

static void append_and_sync(uv_work_t *work)
{
	struct core *core = work->loop->data;
	struct bytes *bytes = &core->syncing.compressed;
	if (write(core->file, bytes->data, bytes->size) != (ssize_t)bytes->size ||
	    fdatasync(core->file) != 0)
		err(1, "appending");
}

static void start_sync(struct core *core);

static void answer_group(uv_work_t *work, int status)
{
	static char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nstored\n";
	check(status);
	struct core *core = work->loop->data;
	struct connection *waiting = core->syncing.waiting;
	core->syncing.waiting = NULL;
	core->syncing.compressed.size = 0;
	start_sync(core);
	uv_buf_t buffer = uv_buf_init(answer, sizeof answer - 1);
	for (; waiting; waiting = waiting->next_waiting)
		check(uv_try_write((uv_stream_t *)&waiting->tcp, &buffer, 1));
}

static void start_sync(struct core *core)
{
	if (core->syncing.waiting || !core->filling.waiting)
		return;
	struct group emptied = core->syncing;
	core->syncing = core->filling;
	core->filling = emptied;
	check(uv_queue_work(&core->loop, &core->sync, append_and_sync, answer_group));
}

static int note_body_size(llhttp_t *parser)
{
	struct connection *c = parser->data;
	c->body_size = parser->content_length;
	return 0;
}

static int store_body(llhttp_t *parser)
{
	struct connection *c = parser->data;
	struct core *core = c->tcp.loop->data;
	struct group *group = &core->filling;
	const char *body = c->request.data + c->request.size - c->body_size;
	size_t room = ZSTD_compressBound(c->body_size);
	size_t size = ZSTD_compressCCtx(core->zstd, reserve(&group->compressed, room), room, body,
					c->body_size, ZSTD_LEVEL);
	if (ZSTD_isError(size))
		errx(1, "%s", ZSTD_getErrorName(size));
	group->compressed.size += size;
	c->request.size = 0;
	c->next_waiting = group->waiting;
	group->waiting = c;
	start_sync(core);
	return 0;
}

static void lend_room(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
	(void)suggested;
	struct bytes *request = &((struct connection *)handle)->request;
	buffer->base = reserve(request, READ_SIZE);
	buffer->len = request->room - request->size;
}

static void free_connection(uv_handle_t *handle)
{
	struct connection *c = (struct connection *)handle;
	free(c->request.data);
	free(c);
}

// The load generator hangs up only once it has had every answer.
static void parse(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
	struct connection *c = (struct connection *)stream;
	if (size < 0) {
		uv_close((uv_handle_t *)stream, free_connection);
		return;
	}
	c->request.size += (size_t)size;
	if (llhttp_execute(&c->parser, buffer->base, (size_t)size) != HPE_OK)
		errx(1, "%s", llhttp_get_error_reason(&c->parser));
}

static void accept_connection(uv_stream_t *listener, int status)
{
	static const llhttp_settings_t callbacks = { .on_headers_complete = note_body_size,
						     .on_message_complete = store_body };
	check(status);
	struct connection *c = allocated(calloc(1, sizeof *c));
	llhttp_init(&c->parser, HTTP_REQUEST, &callbacks);
	c->parser.data = c;
	check(uv_tcp_init(listener->loop, &c->tcp));
	check(uv_accept(listener, (uv_stream_t *)&c->tcp));
	check(uv_tcp_nodelay(&c->tcp, true));
	check(uv_read_start((uv_stream_t *)&c->tcp, lend_room, parse));
}

// The first to listen fills in the port, and the kernel shares connections among them all.
static void listen_at(struct core *core, struct sockaddr_in *address)
{
	int fd, size = sizeof *address;
	check(uv_tcp_init_ex(&core->loop, &core->listener, AF_INET));
	check(uv_fileno((uv_handle_t *)&core->listener, &fd));
	setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int));
	check(uv_tcp_bind(&core->listener, (struct sockaddr *)address, 0));
	check(uv_listen((uv_stream_t *)&core->listener, SOMAXCONN, accept_connection));
	check(uv_tcp_getsockname(&core->listener, (struct sockaddr *)address, &size));
}

static void run_loop(void *loop)
{
	uv_run(loop, UV_RUN_DEFAULT);
}

static void start_core(const char *path, struct sockaddr_in *address)
{
	struct core *core = allocated(calloc(1, sizeof *core));
	core->zstd = allocated(ZSTD_createCCtx());
	core->file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	if (core->file < 0)
		err(1, "%s", path);
	check(uv_loop_init(&core->loop));
	core->loop.data = core;
	listen_at(core, address);
	check(uv_thread_create(&core->thread, run_loop, &core->loop));
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: bare_server FOLDER");
	struct sockaddr_in address;
	check(uv_ip4_addr("127.0.0.1", 0, &address));
	for (unsigned i = 0; i < uv_available_parallelism(); i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof path, "%s/%u.zst", argv[1], i);
		start_core(path, &address);
	}
	printf("%u\n", ntohs(address.sin_port));
	fflush(stdout);
	pause();
}
