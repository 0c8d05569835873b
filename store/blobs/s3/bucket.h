// Objects in an S3 bucket, under a prefix. This is the folder's one public header.
//
// Calls block, and are safe from any thread. What may pass is retried: a refused connection fails
// within 2 s, and a silent server in about 30 s, or in 2 minutes if it is joining an upload's
// parts. Any failure to reach S3 or to be served by it is ERR_AWAY, even refused credentials or a
// missing bucket. No message holds a secret.
//
// Keys are the program's own, never a stranger's text. Arguments are borrowed for the call.
#pragma once

#include "store/blobs/content.h"

struct bucket;

// `url` is s3://BUCKET[/PREFIX], and `endpoint` may be NULL. Reads the AWS_* variables of the
// environment, and contacts nobody.
struct bucket *bucket_open(const char *url, const char *endpoint, struct error *err);
// Takes NULL. No call may be in progress.
void bucket_close(struct bucket *bucket);
// Does not block. Calls in progress fail within about a second, and later ones at once.
void bucket_interrupt(struct bucket *bucket);

// Takes constant memory, and leaves a file's offset alone. After a failure the object may exist
// all the same, and so may an unfinished upload.
bool bucket_put(struct bucket *bucket, const char *key, const struct content *content,
		struct error *err);
// Fails with ERR_NOT_FOUND if the bucket has no such key. A broken download is resumed, and the
// sink gets no byte twice. Its error is returned as it is.
bool bucket_get(struct bucket *bucket, const char *key,
		bool (*sink)(void *context, struct bytes piece, struct error *err), void *context,
		struct error *err);
// Fails with ERR_NOT_FOUND if the bucket has no such key.
bool bucket_size(struct bucket *bucket, const char *key, uint64_t *size, struct error *err);
// One that is absent is no error.
bool bucket_remove(struct bucket *bucket, const char *key, struct error *err);
// Drops the unfinished multipart uploads to a key, such as a killed process leaves.
bool bucket_abort_uploads(struct bucket *bucket, const char *key, struct error *err);
// Visits each key that starts with `prefix`. Both are relative to the URL's prefix. Others may
// write to the bucket, so a key may be any text. `visit` may call these functions, and its error
// is returned as it is.
bool bucket_list(struct bucket *bucket, const char *prefix,
		 bool (*visit)(void *context, const char *key, uint64_t size, struct error *err),
		 void *context, struct error *err);
// Whether the bucket answers and accepts the credentials: one request, of 3 s at most.
bool bucket_probe(struct bucket *bucket, struct error *err);
// It is from two failed probes in a row until one succeeds. Meanwhile other calls fail at once, and
// so do those in progress that make none. This does not block.
bool bucket_is_away(const struct bucket *bucket);
