#include "store/blobs/s3/download.h"

#include "store/blobs/s3/retries.h"
#include "store/blobs/s3/xml.h"

#include <inttypes.h>
#include <stdio.h>

// Without the second, S3 refuses access where it would say that a key is missing.
#define PERMISSION "s3:GetObject and s3:ListBucket"
#define UNKNOWN_SIZE UINT64_MAX

struct download {
	struct bucket *bucket;
	struct s3_request request;
	bool (*sink)(void *context, struct bytes piece, struct error *err);
	void *context;

	char etag[sizeof((struct s3_reply){ 0 }.etag)];
	uint64_t size;
	uint64_t delivered;
	bool is_placed;	   // whether this attempt's reply has been looked at
	uint64_t position; // in the object, of its next byte
};

// Where a reply's body starts in the object, and the size of the whole object.
static bool read_extent(const struct s3_reply *reply, uint64_t *start, uint64_t *size)
{
	*start = 0;
	if (reply->status == 200) {
		if (!s3_parse_number(bytes_of_string(reply->content_length), size))
			*size = UNKNOWN_SIZE;
		return true;
	}
	struct bytes range = bytes_of_string(reply->content_range);
	if (reply->status != 206 ||
	    !bytes_equal(bytes_take_until(&range, ' '), bytes_of_string("bytes")) ||
	    !s3_parse_number(bytes_take_until(&range, '-'), start))
		return false;
	bytes_take_until(&range, '/');
	return s3_parse_number(range, size);
}

static bool fail_as_missing_if_so(const struct s3_reply *reply, struct error *err)
{
	if (err->code == ERR_AWAY && reply->status == 404 && s3_refused_with(reply, "NoSuchKey"))
		err->code = ERR_NOT_FOUND;
	return false;
}

// A server or a proxy may ignore both Range and If-Match, so neither is relied on.
static bool place(struct download *download, const struct s3_reply *reply, struct error *err)
{
	uint64_t size = 0;
	if (!read_extent(reply, &download->position, &size) ||
	    download->position > download->delivered)
		return s3_fail(download->bucket, &download->request, err,
			       "the server sent another range than was asked for");
	if (!download->delivered) {
		memcpy(download->etag, reply->etag, sizeof download->etag);
		download->size = UNKNOWN_SIZE;
	}
	if (download->size == UNKNOWN_SIZE)
		download->size = size;
	if (strcmp(reply->etag, download->etag) != 0 ||
	    (size != UNKNOWN_SIZE && size != download->size))
		return s3_fail(download->bucket, &download->request, err,
			       "the object was replaced while it was being read");
	download->is_placed = true;
	return true;
}

static bool deliver(void *context, const struct s3_reply *reply, struct bytes piece,
		    struct error *err)
{
	struct download *download = context;
	if (!download->is_placed && !place(download, reply, err))
		return false;
	struct bytes fresh = bytes_from(piece, download->delivered - download->position);
	if (fresh.size > download->size - download->delivered)
		return s3_fail(download->bucket, &download->request, err,
			       "the server sent more than the object holds");
	download->position += piece.size;
	download->delivered += fresh.size;
	return !fresh.size || download->sink(download->context, fresh, err);
}

static bool fetch_rest(struct download *download, struct s3_reply *reply, struct error *err)
{
	char range[48], condition[sizeof download->etag + 16];
	snprintf(range, sizeof range, "range: bytes=%" PRIu64 "-", download->delivered);
	snprintf(condition, sizeof condition, "if-match: %s", download->etag);
	struct s3_request request = download->request;
	if (download->delivered) {
		request.headers[0] = range;
		request.headers[1] = condition;
	}
	download->is_placed = false;
	if (!s3_attempt(download->bucket, &request, reply, err) ||
	    (!download->is_placed && !place(download, reply, err)))
		return false;
	if (download->size == UNKNOWN_SIZE ? download->position == download->delivered
					   : download->size == download->delivered)
		return true;
	reply->is_transient = true;
	return s3_fail(download->bucket, &request, err, "the reply ends before the object does");
}

bool bucket_get(struct bucket *bucket, const char *key,
		bool (*sink)(void *context, struct bytes piece, struct error *err), void *context,
		struct error *err)
{
	struct download download = { .bucket = bucket, .sink = sink, .context = context };
	download.request = (struct s3_request){
		.method = "GET",
		.key = key,
		.permission = PERMISSION,
		.sink = deliver,
		.context = &download,
	};
	struct s3_reply reply = { 0 };
	struct s3_retries retries = { 0 };
	struct error failure = { 0 };
	bool ok, can_resume;
	do {
		uint64_t before = download.delivered;
		ok = fetch_rest(&download, &reply, &failure);
		// However often a long download breaks, it ends if each attempt gets further.
		if (download.delivered > before)
			retries = (struct s3_retries){ 0 };
		can_resume = !download.delivered || *download.etag;
	} while (!ok && can_resume && s3_back_off(bucket, &download.request, &reply, &retries));
	if (!ok) {
		*err = failure;
		fail_as_missing_if_so(&reply, err);
	}
	s3_reply_deinit(&reply);
	return ok;
}

// Hangs up on a server that ignores Range.
static bool skip_first_byte(void *context, const struct s3_reply *reply, struct bytes piece,
			    struct error *err)
{
	bool *has_hung_up = context;
	*has_hung_up = piece.size > 1 || strcmp(reply->content_length, "1") != 0;
	return !*has_hung_up || error_set(err, ERR_LIMIT, "only the headers are wanted");
}

// The reply to a HEAD has no body, and so cannot tell a missing key from a missing bucket.
bool s3_inspect(struct bucket *bucket, const char *key, uint64_t *size, struct s3_reply *reply,
		struct error *err)
{
	bool has_hung_up = false;
	struct s3_request request = {
		.method = "GET",
		.key = key,
		.permission = PERMISSION,
		.headers = { "range: bytes=0-0" },
		.sink = skip_first_byte,
		.context = &has_hung_up,
	};
	struct error failure = { 0 };
	uint64_t start = 0;
	*size = 0;
	if (s3_send(bucket, &request, reply, &failure) || has_hung_up)
		return (read_extent(reply, &start, size) && *size != UNKNOWN_SIZE) ||
		       s3_fail(bucket, &request, err, "the reply does not give the object's size");
	if (reply->status == 416) // an empty object has no first byte
		return true;
	*err = failure;
	return fail_as_missing_if_so(reply, err);
}

bool bucket_size(struct bucket *bucket, const char *key, uint64_t *size, struct error *err)
{
	struct s3_reply reply = { 0 };
	bool ok = s3_inspect(bucket, key, size, &reply, err);
	s3_reply_deinit(&reply);
	return ok;
}
