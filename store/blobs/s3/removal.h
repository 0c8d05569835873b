// Removing objects and unfinished uploads: see bucket.h. Safe from any thread.
#pragma once

#include "store/blobs/s3/request.h"

#define S3_MAX_UPLOAD_ID_SIZE 2048

// One that is gone already is no error.
bool s3_abort_upload(struct bucket *bucket, const char *key, const char *id, enum s3_pace pace,
		     struct error *err);
