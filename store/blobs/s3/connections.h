// What the calls on one bucket share: its settings, its idle connections, and whether it has been
// interrupted. Safe from any thread.
#pragma once

#include "base/http_client.h"
#include "store/blobs/s3/bucket.h"
#include "store/blobs/s3/settings.h"

#include <pthread.h>
#include <stdatomic.h>

#define S3_MAX_IDLE_CLIENTS 16

struct bucket {
	struct arena arena;
	struct s3_settings settings; // never changes
	atomic_bool is_interrupted;
	atomic_uint failed_probes; // in a row

	pthread_mutex_t lock;
	pthread_cond_t interruption;
	struct http_client *idle[S3_MAX_IDLE_CLIENTS];
	size_t idle_count;
};

// Makes a client if none is idle, so it never waits for one.
struct http_client *s3_borrow_client(struct bucket *bucket, struct error *err);
void s3_return_client(struct bucket *bucket, struct http_client *client);
// An interruption cuts it short.
void s3_pause(struct bucket *bucket, int64_t milliseconds);
