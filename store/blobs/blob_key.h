// The name of a blob: see blobs.h.
#pragma once

#include "base/vector.h"

#include <pthread.h>

struct blob_key {
	char text[64]; // "crashes/3f/3f9c..."
};

typedef VECTOR(struct blob_key) key_list;

// Loose blobs that a failing disk has kept from being removed.
struct leftovers {
	pthread_mutex_t lock;
	key_list keys;
};
