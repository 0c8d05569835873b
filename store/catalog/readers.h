// A catalog's connections other than its writer's. Private to this folder, and safe from any
// thread.
#pragma once

#include "store/catalog/engine.h"

#include <pthread.h>

struct readers {
	struct home *home;

	pthread_mutex_t lock; // over the rest
	pthread_cond_t returned;
	VECTOR(struct db *) idle;
	size_t count; // idle or not
	// For a while after the server has refused a connection.
	size_t lower_limit;
	int64_t lower_limit_end;
};

void readers_init(struct readers *readers, struct home *home);
// None may be in use.
void readers_deinit(struct readers *readers);

// One whose transaction has begun, or has failed to. Waits if as many as allowed are in use.
struct db *readers_begin(struct readers *readers, enum access access, struct error *err);
void readers_put_back(struct readers *readers, struct db *db);
// For a writer that was refused a connection: gives up one of these.
void readers_make_way(struct readers *readers);
// Closes all that are idle but one, and empties that one's cache.
void readers_rest(struct readers *readers);
