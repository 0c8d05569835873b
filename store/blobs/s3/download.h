// Reading objects: see bucket.h. Safe from any thread.
#pragma once

#include "store/blobs/s3/request.h"

// bucket_size, which also leaves the object's headers in `reply`.
bool s3_inspect(struct bucket *bucket, const char *key, uint64_t *size, struct s3_reply *reply,
		struct error *err);
