#include "server/parser.h"

#include "base/cursor.h"

#include <strings.h>

#define AFTER_BODY '\0' // as `last_framing_byte`
// Each byte of a body pays for so much framing, which is plenty for chunks of one byte.
#define FRAMING_PER_BYTE 32

static bool refuse(struct parser *parser, int status, const char *detail)
{
	return !parser->refusal.status && respond_problem(&parser->refusal, status, "%s", detail);
}

static bool may_follow(char last, char byte)
{
	if (last == AFTER_BODY)
		return byte == '\r';
	if (last == '\n' && (byte == ' ' || byte == '\t'))
		return false;
	return byte != '\0' && (last == '\r') == (byte == '\n');
}

// llhttp takes any run of spaces, a tab in the target, and protocols other than HTTP.
static bool suits_request_line(struct parser *parser, char byte)
{
	bool begins_version = parser->spaces == 2 && parser->last_framing_byte == ' ';
	parser->spaces += byte == ' ';
	parser->has_request_line = byte == '\r';
	return byte != '\t' && parser->spaces <= 2 && (!begins_version || byte == 'H');
}

// A head is judged by llhttp's callbacks before its framing is, but a fault there came earlier.
static bool refuse_framing(struct parser *parser, int status, const char *detail)
{
	if (!parser->has_head)
		response_deinit(&parser->refusal);
	return refuse(parser, status, detail);
}

// Looks over all that is not body: the head, the lines between chunks, and trailers. llhttp lets a
// bare CR or LF pass, joins folded lines, and does not read the two bytes that end a chunk.
static bool check_framing(struct parser *parser, const char *end)
{
	for (const char *at = parser->framing_start; at < end; at++) {
		if (!may_follow(parser->last_framing_byte, *at))
			return refuse_framing(
				parser, 400,
				"the request has a bare CR or LF, a folded header or a chunk of "
				"the wrong length; end every line with CR LF");
		if (!parser->has_request_line && !suits_request_line(parser, *at))
			return refuse_framing(parser, 400,
					      "the first line is not METHOD /TARGET HTTP/1.1");
		if (++parser->framing_size > MAX_HEAD_SIZE)
			return refuse_framing(
				parser, 431,
				"the request's head, with any chunk extensions and trailers, is "
				"larger than the limit of 64 KiB; send long annotations as "
				"fields of a form");
		parser->last_framing_byte = *at;
	}
	return true;
}

static int on_head_text(llhttp_t *http, const char *at, size_t size)
{
	struct parser *parser = http->data;
	if (!parser->has_head) // trailers are ignored
		buffer_append(&parser->head, at, size);
	return HPE_OK;
}

static int on_head_text_complete(llhttp_t *http)
{
	return on_head_text(http, "", 1);
}

static int on_value_complete(llhttp_t *http)
{
	struct parser *parser = http->data;
	struct buffer *head = &parser->head;
	while (head->size > 0 &&
	       (head->data[head->size - 1] == ' ' || head->data[head->size - 1] == '\t'))
		head->size--;
	parser->header_count++;
	return on_head_text_complete(http);
}

static bool fill_request(struct parser *parser)
{
	struct request *request = parser->request;
	const uint8_t *text = arena_copy(&request->arena, parser->head.data, parser->head.size);
	request->headers =
		arena_array(&request->arena, parser->header_count, sizeof *request->headers);
	if (!text || !request->headers || parser->head.failed)
		return refuse(parser, 503, "out of memory; try again later");
	struct cursor c = cursor_over((struct bytes){ text, parser->head.size }, false);
	request->method = llhttp_method_name(parser->http.method);
	request->target = cursor_string(&c);
	for (; request->header_count < parser->header_count; request->header_count++) {
		request->headers[request->header_count].name = cursor_string(&c);
		request->headers[request->header_count].value = cursor_string(&c);
	}
	if (parser->http.flags & F_CONTENT_LENGTH)
		request->declared_size = parser->http.content_length;
	buffer_deinit(&parser->head);
	return true;
}

static size_t count_headers(const struct request *request, const char *name)
{
	size_t count = 0;
	for (size_t i = 0; i < request->header_count; i++)
		count += strcasecmp(request->headers[i].name, name) == 0;
	return count;
}

// HTTP/1.0 has no chunks, but Crashpad's own client, which Android's uses, sends its form in them.
// The connection ends with that request, so nothing in it can pass for another.
static bool may_be_chunked(const struct parser *parser)
{
	const char *type = request_header(parser->request, "Content-Type") ?: "";
	return !parser->is_old_version ||
	       (!parser->keep_alive &&
		bytes_start_with(bytes_of_string(type), "multipart/form-data"));
}

static bool check_head(struct parser *parser)
{
	const struct request *request = parser->request;
	if (parser->http.http_major != 1)
		return refuse(parser, 505, "this server speaks HTTP/1.1");
	if (parser->http.method == HTTP_CONNECT) // llhttp would take its body for the next request
		return refuse(parser, 501, "this server is not a proxy");
	for (size_t i = 0; i < request->header_count; i++)
		if (!*request->headers[i].name || strpbrk(request->headers[i].name, " \t"))
			return refuse(parser, 400,
				      "a header's name is empty, or has a space in it");
	size_t hosts = count_headers(request, "Host");
	if (hosts > 1 || (hosts == 0 && !parser->is_old_version))
		return refuse(parser, 400, "a request needs exactly one Host header");

	const char *coding = request_header(request, "Transfer-Encoding");
	if (coding && (count_headers(request, "Transfer-Encoding") > 1 || !may_be_chunked(parser) ||
		       request_header(request, "Content-Length")))
		return refuse(parser, 400,
			      "the body's length is ambiguous; send one Content-Length, "
			      "or in HTTP/1.1 one Transfer-Encoding");
	if (coding && (strcasecmp(coding, "chunked") != 0 || !(parser->http.flags & F_CHUNKED)))
		return refuse(parser, 501,
			      "the only Transfer-Encoding is chunked; for gzip, use "
			      "Content-Encoding");

	const char *expectation = request_header(request, "Expect");
	parser->expects_continue = expectation && !parser->is_old_version;
	return !expectation || strcasecmp(expectation, "100-continue") == 0 ||
	       refuse(parser, 417, "the only Expect that is met is 100-continue");
}

static int on_head_complete(llhttp_t *http)
{
	struct parser *parser = http->data;
	parser->is_head_method = http->method == HTTP_HEAD;
	parser->is_old_version = http->http_minor == 0;
	parser->keep_alive = llhttp_should_keep_alive(http);
	parser->has_head = fill_request(parser) && check_head(parser);
	return parser->has_head ? HPE_OK : -1;
}

static int on_body(llhttp_t *http, const char *at, size_t size)
{
	struct parser *parser = http->data;
	if (size == 0)
		return HPE_OK;
	if (!check_framing(parser, at))
		return -1;
	parser->framing_start = at + size;
	parser->framing_size -= min_u64(parser->framing_size, FRAMING_PER_BYTE * size);
	parser->last_framing_byte = AFTER_BODY;
	parser->expects_continue = false;
	buffer_append(&parser->body, at, size);
	if (parser->body.failed)
		refuse(parser, 503, "out of memory; try again later");
	return parser->body.failed ? -1 : HPE_OK;
}

static int on_message_complete(llhttp_t *http)
{
	if ((http->flags & F_CHUNKED) && (http->flags & F_CONTENT_LENGTH))
		refuse(http->data, 400,
		       "the body's length is ambiguous; Content-Length is no trailer");
	return HPE_PAUSED; // what follows is the next request's
}

void parser_init(struct parser *parser, struct request *request)
{
	static const llhttp_settings_t callbacks = {
		.on_url = on_head_text,
		.on_url_complete = on_head_text_complete,
		.on_header_field = on_head_text,
		.on_header_field_complete = on_head_text_complete,
		.on_header_value = on_head_text,
		.on_header_value_complete = on_value_complete,
		.on_headers_complete = on_head_complete,
		.on_body = on_body,
		.on_message_complete = on_message_complete,
	};
	*parser = (struct parser){ .request = request, .last_framing_byte = '\n' };
	llhttp_init(&parser->http, HTTP_REQUEST, &callbacks);
	parser->http.data = parser;
}

void parser_deinit(struct parser *parser)
{
	buffer_deinit(&parser->head);
	buffer_deinit(&parser->body);
	response_deinit(&parser->refusal);
}

size_t parser_feed(struct parser *parser, struct bytes input)
{
	const char *start = (const char *)input.data;
	parser->framing_start = start;
	llhttp_errno_t status = llhttp_execute(&parser->http, start, input.size);
	const char *end =
		status == HPE_OK ? start + input.size : llhttp_get_error_pos(&parser->http);
	// Ours come first, so that the fault named is the earliest, however the input was cut up.
	if (!check_framing(parser, end) || parser->refusal.status)
		return input.size;
	if (status != HPE_OK && status != HPE_PAUSED) {
		respond_problem(&parser->refusal, 400, "this is not valid HTTP/1.1: %s",
				llhttp_get_error_reason(&parser->http));
		return input.size;
	}
	parser->is_complete = status == HPE_PAUSED;
	return (size_t)(end - start);
}
