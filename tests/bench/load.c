// Posts files in rotation to a server on loopback, over connections that it keeps alive.
//
// Prints one line: the requests answered, the seconds taken, requests a second, and the median,
// 99th percentile and longest latency in milliseconds. SIGTERM ends a run early, in good order.
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <llhttp.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/bench/timing.h"

#define USAGE                                                                                \
	"usage: load [OPTION]... PORT PATH FILE...\n"                                        \
	"  --token TOKEN    sent as a bearer token\n"                                        \
	"  --form           send each snapshot as Crashpad does, and never the same twice\n" \
	"  --connections N  default 16\n"                                                    \
	"  --seconds S      default 5\n"                                                     \
	"  --rate R         requests a second; by default, as many as are answered"
#define BOUNDARY "---MultipartBoundary-7hQx2LmVd9RkT4sWc1ZpB6nYf3GjA8eU---"

enum {
	MAX_CONNECTIONS = 1024,
	CHECKSUM_OFFSET = 16, // in a minidump's header; no reader checks it
	PATIENCE_SECONDS = 60,
};

struct connection {
	int fd;
	llhttp_t parser;
	double started;
	bool answered, awaits_room;
	char head[1024], form_head[512];
	uint32_t checksum;
	struct iovec parts[6];
	struct msghdr unsent;
};

struct load {
	const char *path, *token;
	uint16_t port;
	bool form;
	size_t connection_count;
	double seconds, rate;
	struct iovec *files;
	size_t file_count;

	int epoll;
	uint64_t run_id;
	struct connection *idle[MAX_CONNECTIONS];
	size_t idle_count;
	size_t sent, answered;
	double *latencies;
	size_t latency_room;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = number;
}

static struct iovec map_file(const char *path)
{
	struct stat status;
	int fd = open(path, O_RDONLY);
	if (fd < 0 || fstat(fd, &status) != 0)
		err(1, "%s", path);
	size_t size = (size_t)status.st_size;
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (data == MAP_FAILED || size < CHECKSUM_OFFSET + sizeof(uint32_t))
		errx(1, "%s is no snapshot", path);
	close(fd);
	return (struct iovec){ data, size };
}

static void add_part(struct connection *c, const void *data, size_t size)
{
	c->parts[c->unsent.msg_iovlen++] = (struct iovec){ (void *)data, size };
}

// The report's id is new, and so are a minidump's bytes, so the server can take no short cut.
static void add_form(const struct load *load, struct connection *c, struct iovec dump)
{
	static const char form_tail[] = "\r\n--" BOUNDARY "--\r\n";
	uint64_t id = (load->run_id + load->sent) * 0x9e3779b97f4a7c15; // scattered, as UUIDs are
	int size = snprintf(c->form_head, sizeof c->form_head,
			    "--" BOUNDARY "\r\n"
			    "Content-Disposition: form-data; name=\"upload_file_minidump\"; "
			    "filename=\"%08" PRIx64 "-0000-4000-8000-%012" PRIx64 ".dmp\"\r\n"
			    "Content-Type: application/octet-stream\r\n\r\n",
			    id >> 32, id & 0xffffffffffff);
	size_t rest = CHECKSUM_OFFSET + sizeof c->checksum;
	memcpy(&c->checksum, (char *)dump.iov_base + CHECKSUM_OFFSET, sizeof c->checksum);
	if (memcmp(dump.iov_base, "MDMP", 4) == 0)
		c->checksum = (uint32_t)id;
	add_part(c, c->form_head, (size_t)size);
	add_part(c, dump.iov_base, CHECKSUM_OFFSET);
	add_part(c, &c->checksum, sizeof c->checksum);
	add_part(c, (char *)dump.iov_base + rest, dump.iov_len - rest);
	add_part(c, form_tail, strlen(form_tail));
}

static void compose(const struct load *load, struct connection *c)
{
	struct iovec file = load->files[load->sent % load->file_count];
	c->unsent = (struct msghdr){ .msg_iov = c->parts, .msg_iovlen = 1 };
	if (load->form)
		add_form(load, c, file);
	else
		add_part(c, file.iov_base, file.iov_len);
	size_t length = 0;
	for (size_t i = 1; i < c->unsent.msg_iovlen; i++)
		length += c->parts[i].iov_len;
	const char *type =
		load->form ? "multipart/form-data; boundary=" BOUNDARY : "application/octet-stream";
	int size = snprintf(c->head, sizeof c->head,
			    "POST %s HTTP/1.1\r\nHost: 127.0.0.1:%u\r\nAuthorization: Bearer %s\r\n"
			    "Content-Type: %s\r\nContent-Length: %zu\r\n\r\n",
			    load->path, load->port, load->token, type, length);
	if ((size_t)size >= sizeof c->head)
		errx(2, "the path or the token is too long");
	c->parts[0] = (struct iovec){ c->head, (size_t)size };
}

static void watch(const struct load *load, struct connection *c, int operation)
{
	struct epoll_event event = { EPOLLIN | (c->awaits_room ? EPOLLOUT : 0), { .ptr = c } };
	if (epoll_ctl(load->epoll, operation, c->fd, &event) != 0)
		err(1, "epoll_ctl");
}

static void send_more(const struct load *load, struct connection *c)
{
	struct msghdr *unsent = &c->unsent;
	ssize_t result = sendmsg(c->fd, unsent, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (result < 0 && errno != EAGAIN)
		err(1, "sending a request");
	size_t sent = result < 0 ? 0 : (size_t)result;
	for (; unsent->msg_iovlen > 0 && sent >= unsent->msg_iov->iov_len; unsent->msg_iovlen--)
		sent -= unsent->msg_iov++->iov_len;
	bool more = unsent->msg_iovlen > 0;
	if (more) {
		unsent->msg_iov->iov_base = (char *)unsent->msg_iov->iov_base + sent;
		unsent->msg_iov->iov_len -= sent;
	}
	if (more != c->awaits_room) {
		c->awaits_room = more;
		watch(load, c, EPOLL_CTL_MOD);
	}
}

static void record_answer(struct load *load, struct connection *c)
{
	if (load->answered == load->latency_room) {
		load->latency_room = 2 * load->latency_room + 4096;
		load->latencies = reallocarray(load->latencies, load->latency_room, sizeof(double));
		if (!load->latencies)
			err(1, "recording a latency");
	}
	load->latencies[load->answered++] = seconds_now() - c->started;
	load->idle[load->idle_count++] = c;
	c->answered = false;
}

static void receive_more(struct load *load, struct connection *c)
{
	static char bytes[256 << 10];
	ssize_t size = recv(c->fd, bytes, sizeof bytes, MSG_DONTWAIT);
	if (size < 0 && errno == EAGAIN)
		return;
	if (size <= 0)
		errx(1, "the server closed a connection");
	if (llhttp_execute(&c->parser, bytes, (size_t)size) != HPE_OK)
		errx(1, "the server answered: %.*s", size < 1000 ? (int)size : 1000, bytes);
	if (c->answered)
		record_answer(load, c);
}

static int check_status(llhttp_t *parser)
{
	return parser->status_code == 200 || parser->status_code == 201 ? 0 : -1;
}

static int note_answer(llhttp_t *parser)
{
	struct connection *c = parser->data;
	c->answered = true;
	return 0;
}

static void open_connection(struct load *load, struct connection *c)
{
	static const llhttp_settings_t callbacks = { .on_headers_complete = check_status,
						     .on_message_complete = note_answer };
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(load->port),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	c->fd = socket(AF_INET, SOCK_STREAM, 0);
	if (c->fd < 0 || connect(c->fd, (struct sockaddr *)&address, sizeof address) != 0)
		err(1, "connecting to port %u", load->port);
	setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	llhttp_init(&c->parser, HTTP_RESPONSE, &callbacks);
	c->parser.data = c;
	watch(load, c, EPOLL_CTL_ADD);
	load->idle[load->idle_count++] = c;
}

// Returns false if nothing happened in that time.
static bool serve_events(struct load *load, double seconds)
{
	struct epoll_event events[64];
	struct timespec timeout = { (time_t)seconds, (long)(seconds * 1e9) % 1000000000 };
	int count = epoll_pwait2(load->epoll, events, 64, &timeout, NULL);
	if (count < 0 && errno != EINTR)
		err(1, "epoll_pwait2");
	for (int i = 0; i < count; i++) {
		if (events[i].events & ~EPOLLOUT)
			receive_more(load, events[i].data.ptr);
		if (events[i].events & EPOLLOUT)
			send_more(load, events[i].data.ptr);
	}
	return count != 0;
}

// At a set rate a latency runs from when the request was due, so a stall counts against every
// request that it holds up.
static double run(struct load *load)
{
	double start = seconds_now();
	for (;;) {
		double now = seconds_now();
		double due = load->rate > 0 ? start + (double)load->sent / load->rate : now;
		bool over = load->sent > 0 && (interrupted || due >= start + load->seconds);
		if (over && load->answered == load->sent)
			return now - start;
		if (over || load->idle_count == 0) {
			if (!serve_events(load, PATIENCE_SECONDS))
				errx(1, "the server stopped answering");
		} else if (due > now) {
			serve_events(load, due - now);
		} else {
			struct connection *c = load->idle[--load->idle_count];
			c->started = due;
			compose(load, c);
			load->sent++;
			send_more(load, c);
		}
	}
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

static void print_figures(const struct load *load, double seconds)
{
	size_t count = load->answered;
	double *sorted = load->latencies;
	qsort(sorted, count, sizeof *sorted, compare_doubles);
	printf("%zu %.6f %.1f %.3f %.3f %.3f\n", count, seconds, (double)count / seconds,
	       1000 * sorted[count / 2], 1000 * sorted[count * 99 / 100], 1000 * sorted[count - 1]);
}

static void read_arguments(struct load *load, int argc, char **argv)
{
	static const struct option options[] = {
		{ "token", required_argument, NULL, 't' },
		{ "form", no_argument, NULL, 'f' },
		{ "connections", required_argument, NULL, 'c' },
		{ "seconds", required_argument, NULL, 's' },
		{ "rate", required_argument, NULL, 'r' },
		{ 0 },
	};
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 't')
			load->token = optarg;
		else if (option == 'f')
			load->form = true;
		else if (option == 'c')
			load->connection_count = strtoul(optarg, NULL, 10);
		else if (option == 's')
			load->seconds = strtod(optarg, NULL);
		else if (option == 'r')
			load->rate = strtod(optarg, NULL);
		else
			errx(2, USAGE);
	}
	if (argc - optind < 3 || load->connection_count < 1 ||
	    load->connection_count > MAX_CONNECTIONS)
		errx(2, USAGE);
	load->port = (uint16_t)strtoul(argv[optind++], NULL, 10);
	load->path = argv[optind++];
	load->files = calloc((size_t)argc, sizeof *load->files);
	if (!load->files)
		err(1, "listing the files");
	while (optind < argc)
		load->files[load->file_count++] = map_file(argv[optind++]);
}

int main(int argc, char **argv)
{
	static struct connection connections[MAX_CONNECTIONS];
	static struct load load = { .token = "none", .connection_count = 16, .seconds = 5 };
	signal(SIGTERM, interrupt);
	read_arguments(&load, argc, argv);
	load.epoll = epoll_create1(0);
	if (load.epoll < 0 || getrandom(&load.run_id, sizeof load.run_id, 0) < 0)
		err(1, "starting");
	for (size_t i = 0; i < load.connection_count; i++)
		open_connection(&load, &connections[i]);
	print_figures(&load, run(&load));
	return 0;
}
