#include "store/blobs/s3/request.h"

#include "store/blobs/s3/refusal.h"
#include "store/blobs/s3/xml.h"
#include "store/clock.h"

#include <stdio.h>
#include <strings.h>

#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define MAX_DOCUMENT_SIZE (8 * MIB) // a page of the longest keys, all escaped
#define MAX_REFUSAL_SIZE (64 * KIB)
#define MAX_SHOWN_PREFIX 60
#define BRIEF_SECONDS 3
#define TRICKLE_SECONDS 60 // at less than a byte a second
#define SLOW_TRICKLE_SECONDS 1800

struct attempt {
	struct bucket *bucket;
	const struct s3_request *request;
	struct s3_reply *reply;
	uint64_t sent;
	int64_t last_progress;
	bool is_silent;
	bool has_failed_here; // in the sink or the payload
};

int64_t s3_patience(enum s3_pace pace)
{
	return (pace == S3_SLOW ? 60 : pace == S3_BRIEF ? BRIEF_SECONDS : 14) * SECOND;
}

bool s3_fail(const struct bucket *bucket, const struct s3_request *request, struct error *err,
	     const char *format, ...)
{
	char why[sizeof err->message];
	va_list args;
	va_start(args, format);
	vsnprintf(why, sizeof why, format, args);
	va_end(args);
	const struct s3_address *address = &bucket->settings.address;
	// A long prefix would crowd out the reason.
	const char *prefix = strlen(address->prefix) > MAX_SHOWN_PREFIX ? ".../" : address->prefix;
	return error_set(err, ERR_AWAY, "%s s3://%s/%s%s: %s", request->method, address->name,
			 prefix, request->key ?: "", why);
}

static bool is_success(const struct s3_reply *reply)
{
	return reply->status >= 200 && reply->status < 300;
}

static void keep_header(struct bytes line, const char *name, char *out, size_t room)
{
	struct bytes found = bytes_take_until(&line, ':');
	if (found.size != strlen(name) ||
	    strncasecmp((const char *)found.data, name, found.size) != 0)
		return;
	while (line.size && line.data[0] <= ' ')
		line = bytes_from(line, 1);
	while (line.size && line.data[line.size - 1] <= ' ')
		line.size--;
	bool is_sound = line.size && line.size < room;
	for (size_t i = 0; is_sound && i < line.size; i++)
		is_sound = line.data[i] >= ' ' && line.data[i] <= '~';
	memset(out, 0, room);
	if (is_sound)
		memcpy(out, line.data, line.size);
}

static void take_header(void *context, long status, struct bytes line)
{
	struct s3_reply *reply = ((struct attempt *)context)->reply;
	reply->status = status;
	keep_header(line, "etag", reply->etag, sizeof reply->etag);
	keep_header(line, "content-length", reply->content_length, sizeof reply->content_length);
	keep_header(line, "content-range", reply->content_range, sizeof reply->content_range);
	keep_header(line, "x-amz-bucket-region", reply->region, sizeof reply->region);
	keep_header(line, S3_MARK_HEADER, reply->mark, sizeof reply->mark);
}

static bool take_body(void *context, struct bytes piece, struct error *err)
{
	struct attempt *attempt = context;
	const struct s3_request *request = attempt->request;
	struct s3_reply *reply = attempt->reply;
	if (is_success(reply) && request->sink) {
		attempt->has_failed_here = !request->sink(request->context, reply, piece, err);
		attempt->last_progress = clock_steady();
		return !attempt->has_failed_here;
	}
	uint64_t limit = is_success(reply) ? MAX_DOCUMENT_SIZE : MAX_REFUSAL_SIZE;
	if (piece.size > limit - reply->body.size)
		return error_set(err, ERR_LIMIT, "the reply, of status %ld, is too long for S3's",
				 reply->status);
	if (is_success(reply))
		attempt->last_progress = clock_steady();
	buffer_append(&reply->body, piece.data, piece.size);
	return !reply->body.failed || error_no_memory(err);
}

// libcurl's own limit is on an average speed, which the spaces that S3 sends while it completes an
// upload do not reach.
static bool should_go_on(void *context, uint64_t sent)
{
	struct attempt *attempt = context;
	int64_t now = clock_steady();
	if (sent != attempt->sent)
		attempt->last_progress = now;
	attempt->sent = sent;
	enum s3_pace pace = bucket_is_away(attempt->bucket) ? S3_BRIEF : attempt->request->pace;
	attempt->is_silent = now - attempt->last_progress >= s3_patience(pace);
	return !attempt->is_silent && !attempt->bucket->is_interrupted;
}

static bool read_payload(const void *context, uint64_t offset, void *out, size_t size,
			 struct error *err)
{
	struct attempt *attempt = (struct attempt *)context;
	attempt->has_failed_here =
		!s3_payload_read(attempt->request->payload, offset, out, size, err);
	return !attempt->has_failed_here;
}

static bool exchange(struct attempt *attempt, struct arena *arena, struct error *err)
{
	const struct s3_settings *settings = &attempt->bucket->settings;
	const struct s3_request *request = attempt->request;
	const struct s3_payload *payload = request->payload;
	struct http_source source = { payload ? payload->size : 0, read_payload, attempt };
	struct http_signer signer = {
		.scope = arena_printf(arena, "aws:amz:%s:s3", settings->address.region),
		.key_id = settings->key_id,
		.secret = settings->secret,
	};
	struct http_call call = {
		.url = s3_url(arena, &settings->address, request->key, request->query),
		.method = request->method,
		.headers = { request->headers[0], request->headers[1] },
		.signer = &signer,
		.ca_bundle = settings->ca_bundle,
		.source = payload ? &source : NULL,
		.body_type = request->payload_type,
		.max_reply_size = SIZE_MAX,
		.sink = take_body,
		.is_direct = true,
		.sinks_every_body = true,
		.take_header = take_header,
		.stall_seconds = request->pace == S3_SLOW ? SLOW_TRICKLE_SECONDS : TRICKLE_SECONDS,
		.max_seconds = request->pace == S3_BRIEF ? BRIEF_SECONDS : 0,
		.progress = should_go_on,
		.context = attempt,
	};
	const char **header = call.headers + COUNT_OF(request->headers);
	*header++ = arena_printf(arena, "x-amz-content-sha256: %s",
				 payload ? payload->sha256.hex : SHA256_OF_NOTHING);
	if (payload && *payload->md5)
		*header++ = arena_printf(arena, "content-md5: %s", payload->md5);
	if (settings->session_token)
		*header = arena_printf(arena, "x-amz-security-token: %s", settings->session_token);
	if (arena->failed)
		return error_no_memory(err);
	struct http_client *client = s3_borrow_client(attempt->bucket, err);
	if (!client)
		return false;
	struct http_answer answer;
	bool ok = http_client_call(client, &call, &answer, err);
	s3_return_client(attempt->bucket, client);
	attempt->reply->retry_after =
		latest(0, earliest(answer.retry_after, HOUR_SECONDS)) * SECOND;
	attempt->reply->silence = clock_steady() - attempt->last_progress;
	buffer_deinit(&answer.body);
	return ok;
}

static bool explain_breakage(const struct attempt *attempt, struct arena *arena, struct error *err)
{
	const struct bucket *bucket = attempt->bucket;
	const struct s3_request *request = attempt->request;
	if (attempt->has_failed_here || err->code == ERR_NO_MEMORY)
		return false;
	if (bucket->is_interrupted)
		return s3_fail(bucket, request, err, "interrupted");
	attempt->reply->is_transient = true;
	const char *why = attempt->is_silent ? "the server has gone silent"
					     : s3_quote(arena, &bucket->settings, err->message);
	return s3_fail(bucket, request, err, "%s; check %s%s", why, bucket->settings.address.base,
		       err->code == ERR_UNSUPPORTED ? ", and AWS_CA_BUNDLE if its CA is private"
						    : " and the way there");
}

static bool judge(const struct attempt *attempt, struct arena *arena, struct error *err)
{
	const struct s3_request *request = attempt->request;
	struct s3_reply *reply = attempt->reply;
	struct bytes rest = buffer_bytes(&reply->body), refusal = { 0 };
	// S3 may send its 200 before it knows how the work will end.
	if (s3_xml_next(&rest, "Error", &refusal) || !is_success(reply))
		return s3_explain_refusal(attempt->bucket, request, reply, refusal, arena, err);
	rest = buffer_bytes(&reply->body);
	if (!request->root || s3_xml_next(&rest, request->root, &reply->document))
		return true;
	reply->is_transient = true;
	return s3_fail(attempt->bucket, request, err,
		       "the reply holds no whole %s; check that %s is an S3 bucket", request->root,
		       attempt->bucket->settings.address.base);
}

bool s3_attempt(struct bucket *bucket, const struct s3_request *request, struct s3_reply *reply,
		struct error *err)
{
	s3_reply_deinit(reply);
	if (bucket->is_interrupted)
		return s3_fail(bucket, request, err, "interrupted");
	if (bucket_is_away(bucket) && request->pace != S3_BRIEF)
		return error_set(err, ERR_AWAY, "S3 is away");
	struct attempt attempt = {
		.bucket = bucket,
		.request = request,
		.reply = reply,
		.last_progress = clock_steady(),
	};
	struct arena arena = { 0 };
	bool ok = exchange(&attempt, &arena, err) ? judge(&attempt, &arena, err)
						  : explain_breakage(&attempt, &arena, err);
	arena_deinit(&arena);
	return ok;
}

void s3_reply_deinit(struct s3_reply *reply)
{
	buffer_deinit(&reply->body);
	*reply = (struct s3_reply){ 0 };
}
