#include "api/response.h"

#include "base/interner.h"
#include "base/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

const char *status_title(int status)
{
	static const struct {
		int status;
		const char *title;
	} titles[] = {
		{ 200, "OK" },
		{ 201, "Created" },
		{ 202, "Accepted" },
		{ 302, "Found" },
		{ 400, "Bad Request" },
		{ 401, "Unauthorized" },
		{ 403, "Forbidden" },
		{ 404, "Not Found" },
		{ 405, "Method Not Allowed" },
		{ 406, "Not Acceptable" },
		{ 408, "Request Timeout" },
		{ 409, "Conflict" },
		{ 413, "Content Too Large" },
		{ 415, "Unsupported Media Type" },
		{ 417, "Expectation Failed" },
		{ 422, "Unprocessable Content" },
		{ 429, "Too Many Requests" },
		{ 431, "Request Header Fields Too Large" },
		{ 501, "Not Implemented" },
		{ 503, "Service Unavailable" },
		{ 505, "HTTP Version Not Supported" },
	};
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		if (titles[i].status == status)
			return titles[i].title;
	return "Unknown";
}

void response_deinit(struct response *response)
{
	buffer_deinit(&response->headers);
	content_deinit(&response->body);
	*response = (struct response){ 0 };
}

void response_header(struct response *response, const char *name, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buffer_printf(&response->headers, "%s: ", name);
	buffer_vprintf(&response->headers, format, args);
	buffer_text(&response->headers, "\r\n");
	va_end(args);
}

struct json_writer respond_json(struct response *response, int status)
{
	content_deinit(&response->body);
	response->status = status;
	response->content_type = "application/json";
	return (struct json_writer){ .out = &response->body.memory };
}

void respond_file(struct response *response, const char *content_type, struct content *file)
{
	content_deinit(&response->body);
	response->status = 200;
	response->content_type = content_type;
	response->body = *file;
	*file = (struct content){ 0 };
	response_header(response, "Content-Disposition", "attachment");
}

bool respond_problem(struct response *response, int status, const char *format, ...)
{
	char detail[KIB];
	va_list args;
	va_start(args, format);
	vsnprintf(detail, sizeof detail, format, args);
	va_end(args);

	if (status == 503)
		response_header(response, "Retry-After", "10");
	struct json_writer w = respond_json(response, status);
	jw_object(&w, NULL);
	if (!response->wants_bare_detail) {
		response->content_type = "application/problem+json";
		jw_string(&w, "type", "about:blank");
		jw_string(&w, "title", status_title(status));
		jw_uint(&w, "status", (uint64_t)status);
	}
	jw_string(&w, "detail", detail);
	jw_end_object(&w);
	return false;
}

struct json_writer response_reopen(struct response *response)
{
	struct buffer *body = &response->body.memory;
	body->size -= body->size > 0;
	return (struct json_writer){ .out = body, .needs_comma = true };
}

// A full disk fails every request, and the log may lie on that disk: one line a second will do.
static void log_trouble(const char *cause)
{
	static _Atomic uint64_t last_line;
	uint64_t line = hash_bytes(bytes_of_string(cause), (uint64_t)time(NULL));
	if (atomic_exchange(&last_line, line) != line)
		log_error("a request failed: %s", cause);
}

bool respond_error(struct response *response, const struct error *err)
{
	static const int statuses[] = {
		[ERR_INVALID] = 400,	[ERR_NOT_FOUND] = 404,	 [ERR_LIMIT] = 413,
		[ERR_WRONG_KIND] = 415, [ERR_UNSUPPORTED] = 422, [ERR_MALFORMED] = 422,
		[ERR_TRUNCATED] = 422,	[ERR_CONFLICT] = 409,
	};
	if (err->code < COUNT_OF(statuses) && statuses[err->code])
		return respond_problem(response, statuses[err->code], "%s", err->message);
	log_trouble(err->message);
	return respond_problem(response, 503, "%s; try again later",
			       response->may_tell_trouble
				       ? err->message
				       : "the server is in trouble, and its log has the cause");
}
