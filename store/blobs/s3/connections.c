#include "store/blobs/s3/connections.h"

#include "base/shortage.h"
#include "store/clock.h"

#include <stdlib.h>

struct bucket *bucket_open(const char *url, const char *endpoint, struct error *err)
{
	struct bucket *bucket = shortage_watch(calloc(1, sizeof *bucket));
	if (!bucket) {
		error_no_memory(err);
		return NULL;
	}
	pthread_mutex_init(&bucket->lock, NULL);
	pthread_cond_init(&bucket->interruption, NULL);
	// The first client is made now, so that a missing libcurl is found at the start.
	struct http_client *client =
		s3_settings_read(&bucket->arena, url, endpoint, &bucket->settings, err)
			? http_client_create(err)
			: NULL;
	if (!client) {
		bucket_close(bucket);
		return NULL;
	}
	s3_return_client(bucket, client);
	return bucket;
}

void bucket_close(struct bucket *bucket)
{
	if (!bucket)
		return;
	for (size_t i = 0; i < bucket->idle_count; i++)
		http_client_destroy(bucket->idle[i]);
	pthread_cond_destroy(&bucket->interruption);
	pthread_mutex_destroy(&bucket->lock);
	arena_deinit(&bucket->arena);
	free(bucket);
}

void bucket_interrupt(struct bucket *bucket)
{
	pthread_mutex_lock(&bucket->lock);
	bucket->is_interrupted = true;
	pthread_cond_broadcast(&bucket->interruption);
	pthread_mutex_unlock(&bucket->lock);
}

// S3 fails a request now and then.
bool bucket_is_away(const struct bucket *bucket)
{
	return bucket->failed_probes > 1;
}

// The last to come back is the likeliest to be connected still.
struct http_client *s3_borrow_client(struct bucket *bucket, struct error *err)
{
	pthread_mutex_lock(&bucket->lock);
	struct http_client *client = bucket->idle_count ? bucket->idle[--bucket->idle_count] : NULL;
	pthread_mutex_unlock(&bucket->lock);
	return client ?: http_client_create(err);
}

void s3_return_client(struct bucket *bucket, struct http_client *client)
{
	pthread_mutex_lock(&bucket->lock);
	bool is_kept = bucket->idle_count < COUNT_OF(bucket->idle);
	if (is_kept)
		bucket->idle[bucket->idle_count++] = client;
	pthread_mutex_unlock(&bucket->lock);
	if (!is_kept)
		http_client_destroy(client);
}

void s3_pause(struct bucket *bucket, int64_t milliseconds)
{
	int64_t end = clock_now() + milliseconds, steady_end = clock_steady() + milliseconds;
	pthread_mutex_lock(&bucket->lock);
	while (!bucket->is_interrupted && clock_now() < end && clock_steady() < steady_end)
		wait_until(&bucket->interruption, &bucket->lock, end);
	pthread_mutex_unlock(&bucket->lock);
}
