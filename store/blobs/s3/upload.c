#include "store/blobs/s3/upload.h"

#include "store/blobs/s3/download.h"
#include "store/blobs/s3/removal.h"
#include "store/blobs/s3/retries.h"
#include "store/blobs/s3/xml.h"

#include <inttypes.h>
#include <stdlib.h>

#define PERMISSION "s3:PutObject"
#define USUAL_PART_SIZE (16 * MIB) // S3 takes none under 5 MiB, but for the last
#define MAX_PART_SIZE (5 * GIB)
#define MAX_PARTS 10000

struct upload {
	struct bucket *bucket;
	const char *key;
	const struct content *content;
	struct arena arena;
	const char *mark;
	const char *id; // once it has begun
	bool may_have_twin;
	struct content manifest;
};

uint64_t s3_part_size(uint64_t object_size)
{
	if (object_size > MAX_PARTS * MAX_PART_SIZE)
		return 0;
	uint64_t mebibytes = (object_size + MAX_PARTS * MIB - 1) / (MAX_PARTS * MIB);
	return max_u64(mebibytes * MIB, USUAL_PART_SIZE);
}

static bool send_range(struct bucket *bucket, struct s3_request request,
		       const struct content *content, uint64_t offset, uint64_t size,
		       struct s3_reply *reply, struct error *err)
{
	struct s3_payload payload;
	request.payload = &payload;
	request.permission = PERMISSION;
	return s3_payload_init(&payload, content, offset, size, err) &&
	       s3_send(bucket, &request, reply, err);
}

// Any web server may say 200, so it takes an ETag to show that the bytes were stored.
static bool put_range(struct bucket *bucket, struct s3_request request,
		      const struct content *content, uint64_t offset, uint64_t size,
		      struct s3_reply *reply, struct error *err)
{
	request.method = "PUT";
	return send_range(bucket, request, content, offset, size, reply, err) &&
	       (*reply->etag ||
		s3_fail(bucket, &request, err,
			"the reply has no ETag; check that the endpoint is an S3 server"));
}

static bool begin(struct upload *upload, struct error *err)
{
	upload->mark = arena_printf(&upload->arena, "%08x%08x%08x", arc4random(), arc4random(),
				    arc4random());
	struct s3_request request = {
		.method = "POST",
		.key = upload->key,
		.query = "uploads=",
		.headers = { arena_printf(&upload->arena, S3_MARK_HEADER ": %s", upload->mark) },
		.root = "InitiateMultipartUploadResult",
	};
	struct s3_reply reply = { 0 };
	bool ok = (!upload->arena.failed || error_no_memory(err)) &&
		  send_range(upload->bucket, request, upload->content, 0, 0, &reply, err);
	const char *id = ok ? s3_xml_text(&upload->arena, reply.document, "UploadId") : NULL;
	upload->id = id && *id && strlen(id) <= S3_MAX_UPLOAD_ID_SIZE ? id : NULL;
	upload->may_have_twin = reply.was_retried;
	s3_reply_deinit(&reply);
	if (upload->arena.failed)
		return error_no_memory(err);
	return ok &&
	       (upload->id || s3_fail(upload->bucket, &request, err, "the reply names no upload"));
}

static bool send_part(struct upload *upload, uint64_t number, uint64_t offset, uint64_t size,
		      struct error *err)
{
	struct arena arena = { 0 };
	struct s3_request request = {
		.key = upload->key,
		.query = arena_printf(&arena, "partNumber=%" PRIu64 "&uploadId=%s", number,
				      s3_escape(&arena, upload->id)),
	};
	struct s3_reply reply = { 0 };
	bool ok = (!arena.failed || error_no_memory(err)) &&
		  put_range(upload->bucket, request, upload->content, offset, size, &reply, err);
	struct buffer *manifest = &upload->manifest.memory;
	buffer_printf(manifest, "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>", number);
	s3_xml_append_escaped(manifest, reply.etag);
	buffer_text(manifest, "</ETag></Part>");
	s3_reply_deinit(&reply);
	arena_deinit(&arena);
	return ok;
}

static bool has_arrived(const struct upload *upload)
{
	struct s3_reply reply = { 0 };
	struct error ignored;
	uint64_t size = 0;
	bool is_ours = s3_inspect(upload->bucket, upload->key, &size, &reply, &ignored) &&
		       size == content_size(upload->content) &&
		       strcmp(reply.mark, upload->mark) == 0;
	s3_reply_deinit(&reply);
	return is_ours;
}

static bool complete(struct upload *upload, struct error *err)
{
	struct s3_request request = {
		.method = "POST",
		.key = upload->key,
		.query = arena_printf(&upload->arena, "uploadId=%s",
				      s3_escape(&upload->arena, upload->id)),
		.payload_type = "application/xml",
		.pace = S3_SLOW,
		.root = "CompleteMultipartUploadResult",
	};
	if (upload->arena.failed || upload->manifest.memory.failed)
		return error_no_memory(err);
	struct s3_reply reply = { 0 };
	struct error failure = { 0 };
	// An attempt whose reply was lost may have used the upload up. That may even be one that
	// libcurl repeated by itself, so the reply need not know of it.
	bool ok = send_range(upload->bucket, request, &upload->manifest, 0,
			     content_size(&upload->manifest), &reply, &failure) ||
		  (s3_refused_with(&reply, "NoSuchUpload") && has_arrived(upload));
	s3_reply_deinit(&reply);
	if (!ok)
		*err = failure;
	return ok;
}

static bool put_in_parts(struct upload *upload, uint64_t part_size, struct error *err)
{
	uint64_t size = content_size(upload->content);
	bool ok = begin(upload, err);
	buffer_text(&upload->manifest.memory,
		    "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (uint64_t offset = 0; ok && offset < size; offset += part_size)
		ok = send_part(upload, offset / part_size + 1, offset,
			       min_u64(part_size, size - offset), err);
	buffer_text(&upload->manifest.memory, "</CompleteMultipartUpload>");
	ok = ok && complete(upload, err);
	// Parts are paid for until they are dropped, but a server that is away is not waited for.
	struct error ignored;
	if (!ok && upload->id)
		s3_abort_upload(upload->bucket, upload->key, upload->id, S3_BRIEF, &ignored);
	// An attempt to begin whose reply was lost has left an upload that nobody knows of.
	if (ok && upload->may_have_twin)
		bucket_abort_uploads(upload->bucket, upload->key, &ignored);
	return ok;
}

bool bucket_put(struct bucket *bucket, const char *key, const struct content *content,
		struct error *err)
{
	uint64_t size = content_size(content), part_size = s3_part_size(size);
	if (!part_size)
		return error_set(err, ERR_LIMIT, "S3 takes no object of %" PRIu64 " bytes", size);
	if (size <= part_size) {
		struct s3_request request = { .key = key };
		struct s3_reply reply = { 0 };
		bool ok = put_range(bucket, request, content, 0, size, &reply, err);
		s3_reply_deinit(&reply);
		return ok;
	}
	struct upload upload = { .bucket = bucket, .key = key, .content = content };
	bool ok = put_in_parts(&upload, part_size, err);
	buffer_deinit(&upload.manifest.memory);
	arena_deinit(&upload.arena);
	return ok;
}
