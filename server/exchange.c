#include "server/exchange.h"

#include "base/shortage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FILE_PIECE_SIZE (256 * KIB)
// So much of a body waits neither for disk nor behind large ones.
#define SMALL_BODY_SIZE (512 * KIB)

struct exchange *exchange_create(const struct api *api, void (*notify)(void *), void *context)
{
	struct exchange *exchange = calloc(1, sizeof *exchange);
	if (!exchange)
		return NULL;
	exchange->start = histogram_clock();
	exchange->request.api = api;
	exchange->request.completion = (struct completion){ .notify = notify, .context = context };
	parser_init(&exchange->parser, &exchange->request);
	return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
	parser_deinit(&exchange->parser);
	response_deinit(&exchange->request.response);
	arena_deinit(&exchange->request.arena);
	buffer_deinit(&exchange->piece);
	buffer_deinit(&exchange->reply_head);
	free(exchange);
}

static bool is_spent(const struct exchange *exchange)
{
	return exchange->piece.size == 0 && !exchange->request.has_more;
}

bool exchange_has_body(const struct exchange *exchange)
{
	return !is_spent(exchange) || exchange->parser.body.size > 0 ||
	       exchange->parser.is_complete;
}

// Its reply may be a file, and by the time that is known it is open.
static bool may_download(const struct exchange *exchange)
{
	return exchange->parser.http.method == HTTP_GET || exchange->parser.is_head_method;
}

struct holdings exchange_holdings(const struct exchange *exchange)
{
	const struct request *request = &exchange->request;
	bool is_new = request->phase == PHASE_NEW;
	struct holdings held = { {
		[MEMORY] = sizeof *exchange + exchange->piece.capacity +
			   (is_new ? request->arena.held : request->memory),
		[DISK] = request->spools.disk,
		[FILES] = request->spools.open_files + (!is_new && may_download(exchange)),
	} };
	if (request->phase == PHASE_ANSWERED) {
		held.of[MEMORY] += request->response.body.memory.capacity;
		held.of[FILES] = request->response.body.in_file;
	}
	return held;
}

struct wish exchange_wish(const struct exchange *exchange)
{
	const struct request *request = &exchange->request;
	bool is_large = request->body_size >= SMALL_BODY_SIZE;
	struct wish wish = { .thread = is_large || exchange->file_offset ? BULK_STEP : BRIEF_STEP };
	// These only finish what was begun, and so make room.
	if (exchange->is_abandoned || request->phase == PHASE_WAITING)
		return wish;
	// A download keeps the buffer that its first piece took.
	wish.memory = exchange->file_offset == 0;
	if (request->phase == PHASE_ANSWERED)
		return wish;
	wish.disk = is_large;
	if (request->phase == PHASE_NEW)
		wish.files = may_download(exchange);
	else if (exchange->is_last_piece && is_spent(exchange))
		wish.files = request->spools.closed_files;
	else
		wish.files = request->spools.open_files > 0;
	return wish;
}

void exchange_take_body(struct exchange *exchange)
{
	if (!is_spent(exchange))
		return;
	exchange->piece = exchange->parser.body;
	exchange->parser.body = (struct buffer){ 0 };
	exchange->is_last_piece = exchange->parser.is_complete;
}

// Returns whether the body has ended.
static bool feed(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	if (is_spent(exchange))
		return exchange->is_last_piece;
	struct bytes rest = bytes_from(buffer_bytes(&exchange->piece), exchange->piece_start);
	api_feed(request, &rest);
	exchange->piece_start = exchange->piece.size - rest.size;
	if (rest.size == 0) {
		buffer_deinit(&exchange->piece);
		exchange->piece_start = 0;
	}
	// Ending opens the files, so it is a step of its own, which waits for the descriptors.
	return request->phase == PHASE_READING && exchange->is_last_piece && is_spent(exchange) &&
	       request->spools.closed_files == 0;
}

// A small request that arrived whole goes from its head to its answer in this one trip.
void exchange_serve(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	shortage_forget();
	spools_count_in(&request->spools);
	exchange->has_waited |= request->phase == PHASE_WAITING;
	if (request->phase == PHASE_WAITING)
		api_resume(request);
	else if (exchange->is_abandoned)
		api_abandon(request);
	else if (request->phase == PHASE_NEW)
		api_begin(request);
	if (request->phase == PHASE_READING && feed(exchange))
		api_end(request);
	if (request->phase != PHASE_READING)
		buffer_deinit(&exchange->piece);
	api_pause(request);
	spools_count_in(NULL);
}

bool exchange_serve_briskly(struct exchange *exchange)
{
	struct request *request = &exchange->request;
	if (exchange->is_abandoned || !api_step_is_brisk(request, exchange->is_last_piece))
		return false;
	exchange_serve(exchange);
	return true;
}

void exchange_read_file(struct exchange *exchange)
{
	struct content *file = &exchange->request.response.body;
	size_t wanted = min_u64(file->file_size - exchange->file_offset, FILE_PIECE_SIZE);
	exchange->piece.size = 0;
	if (wanted > 0 && !exchange->is_abandoned) {
		uint8_t *room = buffer_reserve(&exchange->piece, wanted);
		uint64_t at = exchange->request.response.file_start + exchange->file_offset;
		ssize_t size = room ? pread(file->fd, room, wanted, (off_t)at) : -1;
		exchange->is_cut_short = size <= 0;
		exchange->piece.size = size > 0 ? (size_t)size : 0;
		exchange->file_offset += exchange->piece.size;
	}
	if (exchange->piece.size == 0)
		content_deinit(file);
}

void exchange_begin_reply(struct exchange *exchange, bool keep_alive)
{
	struct response *response = &exchange->request.response;
	if (!response->status) {
		response_deinit(response);
		*response = exchange->parser.refusal;
		exchange->parser.refusal = (struct response){ .status = response->status };
	}
	api_count_reply(&exchange->request, histogram_clock() - exchange->start);
	char date[32];
	strftime(date, sizeof date, "%a, %d %b %Y %T GMT",
		 gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));

	// Some reporters can read no chunked reply, and match "Content-Length" by its very case.
	struct buffer *head = &exchange->reply_head;
	buffer_printf(head,
		      "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %" PRIu64
		      "\r\nX-Content-Type-Options: nosniff\r\n",
		      response->status, status_title(response->status), date,
		      response->content_type, content_size(&response->body));
	if (!keep_alive || exchange->parser.is_old_version)
		buffer_printf(head, "Connection: %s\r\n", keep_alive ? "keep-alive" : "close");
	buffer_append(head, response->headers.data, response->headers.size);
	buffer_text(head, "\r\n");
}
