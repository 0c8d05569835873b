#include "store/blobs/s3/removal.h"

#include "store/blobs/s3/retries.h"

static bool delete_unless_gone(struct bucket *bucket, const struct s3_request *request,
			       const char *code_if_gone, struct error *err)
{
	struct s3_reply reply = { 0 };
	struct error failure = { 0 };
	bool ok =
		s3_send(bucket, request, &reply, &failure) || s3_refused_with(&reply, code_if_gone);
	s3_reply_deinit(&reply);
	if (!ok)
		*err = failure;
	return ok;
}

bool bucket_remove(struct bucket *bucket, const char *key, struct error *err)
{
	struct s3_request request = {
		.method = "DELETE",
		.key = key,
		.permission = "s3:DeleteObject",
	};
	return delete_unless_gone(bucket, &request, "NoSuchKey", err);
}

bool s3_abort_upload(struct bucket *bucket, const char *key, const char *id, enum s3_pace pace,
		     struct error *err)
{
	struct arena arena = { 0 };
	struct s3_request request = {
		.method = "DELETE",
		.key = key,
		.query = arena_printf(&arena, "uploadId=%s", s3_escape(&arena, id)),
		.permission = "s3:AbortMultipartUpload",
		.pace = pace,
	};
	// Without its query, this request would remove the object.
	bool ok = (!arena.failed || error_no_memory(err)) &&
		  delete_unless_gone(bucket, &request, "NoSuchUpload", err);
	arena_deinit(&arena);
	return ok;
}
