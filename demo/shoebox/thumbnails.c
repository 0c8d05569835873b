// Draws thumbnails on a pool of threads.
#include "shoebox.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORKER_COUNT 17 // one gets the job, and 16 wait
#define SETTLING_MICROSECONDS 30000

struct pool {
	sem_t started, queued, finished;
	const struct gpu *gpu;
	size_t size;
};

OPAQUE static unsigned char *map_texture(const struct gpu *gpu, size_t size)
{
	unsigned char *texture =
		mmap(NULL, size * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t granted = size < gpu->max_texture_size ? size : gpu->max_texture_size;
	mprotect(texture, granted * granted, PROT_READ | PROT_WRITE);
	return texture;
}

// Bug: some drivers grant a smaller texture than was asked for.
OPAQUE static void upload_texture(const struct gpu *gpu, size_t size)
{
	unsigned char *texture = map_texture(gpu, size);
	for (size_t row = 0; row < size; row++)
		memset(texture + row * size, (int)row, size);
	munmap(texture, size * size);
}

static inline void render_thumbnail(struct pool *pool)
{
	upload_texture(pool->gpu, pool->size);
	sem_post(&pool->finished);
}

static void *thumbnail_worker(void *argument)
{
	struct pool *pool = argument;
	pthread_setname_np(pthread_self(), "thumbnailer");
	sem_post(&pool->started);
	while (sem_wait(&pool->queued) == 0)
		render_thumbnail(pool);
	return NULL;
}

void make_thumbnail(const struct gpu *gpu, size_t size)
{
	static struct pool pool;
	pool.gpu = gpu;
	// 2.5.0 draws them for dense screens, and so meets the bug far more often.
	pool.size = RELEASE >= 250 ? 2 * size : size;
	sem_init(&pool.started, 0, 0);
	sem_init(&pool.queued, 0, 0);
	sem_init(&pool.finished, 0, 0);
	for (int i = 0; i < WORKER_COUNT; i++) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, thumbnail_worker, &pool) == 0)
			sem_wait(&pool.started);
	}
	usleep(SETTLING_MICROSECONDS); // until the last has gone to sleep too
	sem_post(&pool.queued);
	sem_wait(&pool.finished);
	printf("drew a thumbnail of %zu pixels\n", pool.size);
}
