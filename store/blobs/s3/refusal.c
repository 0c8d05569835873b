#include "store/blobs/s3/refusal.h"

#include "base/text.h"
#include "store/blobs/s3/xml.h"

#include <stdio.h>

#define MAX_QUOTE_SIZE 140
#define TELLING_SIZE 12 // so much of a secret, anywhere in a text, is no coincidence

static const char *const TRANSIENT_CODES[] = { "InternalError", "ServiceUnavailable", "SlowDown",
					       "RequestTimeout", "OperationAborted",
					       "ConditionalRequestConflict",
					       // The body was damaged on the way.
					       "BadDigest", "IncompleteBody",
					       "XAmzContentSHA256Mismatch" };

static const struct {
	const char *code, *advice;
} ADVICE[] = {
	{ "NoSuchBucket", "create the bucket, or correct its name" },
	{ "InvalidBucketName", "correct the bucket's name" },
	{ "InvalidAccessKeyId",
	  "check AWS_ACCESS_KEY_ID, and AWS_SESSION_TOKEN if it is temporary" },
	{ "SignatureDoesNotMatch",
	  "check AWS_SECRET_ACCESS_KEY, and that no proxy changes the request" },
	{ "ExpiredToken", "restart with new credentials" },
	{ "TokenRefreshRequired", "restart with new credentials" },
	{ "InvalidToken", "check AWS_SESSION_TOKEN" },
	{ "RequestTimeTooSkewed", "set this machine's clock" },
	{ "AuthorizationHeaderMalformed", "check AWS_REGION and AWS_ACCESS_KEY_ID" },
	{ "IllegalLocationConstraintException", "set AWS_REGION to the bucket's region" },
	{ "InvalidObjectState", "restore the object, and exempt the prefix from archiving" },
	{ "NoSuchUpload", "check that no lifecycle rule aborts uploads so soon" },
	{ "PreconditionFailed", "the object was replaced while it was being read" },
};

static bool reveals(struct bytes text, const char *secret)
{
	struct bytes whole = bytes_of_string(secret ?: "");
	size_t size = min_u64(whole.size, TELLING_SIZE);
	for (size_t i = 0; size && i + size <= text.size; i++)
		if (memmem(whole.data, whole.size, text.data + i, size))
			return true;
	return false;
}

const char *s3_quote(struct arena *arena, const struct s3_settings *settings, const char *text)
{
	struct bytes start = bytes_clip(bytes_of_string(text), 0, MAX_QUOTE_SIZE + TELLING_SIZE);
	if (reveals(start, settings->secret) || reveals(start, settings->session_token))
		return "(text that quotes the credentials)";
	struct buffer printable = { 0 };
	text_append_printable(&printable, start);
	const char *quote =
		arena_string(arena, utf8_prefix(buffer_bytes(&printable), MAX_QUOTE_SIZE));
	buffer_deinit(&printable);
	return quote;
}

static bool is_transient(const struct s3_reply *reply)
{
	for (size_t i = 0; i < COUNT_OF(TRANSIENT_CODES); i++)
		if (s3_refused_with(reply, TRANSIENT_CODES[i]))
			return true;
	long status = reply->status;
	return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

static const char *advise(const struct s3_settings *settings, const struct s3_request *request,
			  const struct s3_reply *reply, struct bytes error, struct arena *arena)
{
	const char *region = s3_xml_text(arena, error, "Region") ?: reply->region;
	bool is_redirect = reply->status >= 300 && reply->status < 400;
	if ((is_redirect || reply->status == 400) && s3_region_is_sound(region) &&
	    strcmp(region, settings->address.region) != 0)
		return arena_printf(arena, "set AWS_REGION to %s",
				    s3_quote(arena, settings, region));
	// To follow it would hand the session token to whichever host it names.
	if (is_redirect) {
		const char *endpoint = s3_xml_text(arena, error, "Endpoint") ?: "another address";
		return arena_printf(arena, "set AWS_REGION or the endpoint to match %s",
				    s3_quote(arena, settings, endpoint));
	}
	for (size_t i = 0; i < COUNT_OF(ADVICE); i++)
		if (s3_refused_with(reply, ADVICE[i].code))
			return ADVICE[i].advice;
	if (reply->status == 401 || reply->status == 403)
		return arena_printf(arena, "check that the credentials are allowed %s",
				    request->permission);
	if (reply->is_transient)
		return "try again later";
	return *reply->code ? "" : "check that the endpoint is an S3 server";
}

bool s3_explain_refusal(const struct bucket *bucket, const struct s3_request *request,
			struct s3_reply *reply, struct bytes error, struct arena *arena,
			struct error *err)
{
	const struct s3_settings *settings = &bucket->settings;
	const char *code = s3_xml_text(arena, error, "Code") ?: "";
	const char *message = s3_quote(arena, settings, s3_xml_text(arena, error, "Message") ?: "");
	snprintf(reply->code, sizeof reply->code, "%s", code);
	reply->is_transient = is_transient(reply);
	const char *advice = advise(settings, request, reply, error, arena);
	if (arena->failed)
		return error_no_memory(err);
	// The server's words come last, where they are the first to be cut.
	return s3_fail(bucket, request, err, "%ld%s%s%s%s%s%s%s", reply->status, *code ? " " : "",
		       s3_quote(arena, settings, reply->code), *advice ? "; " : "", advice,
		       *message ? " (the server says: " : "", message, *message ? ")" : "");
}
