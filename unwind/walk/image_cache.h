// Indexes of ELF images that were found in snapshots' memory, such as the vDSO. They are known by
// their contents: an id is only a claim, and one crash must not name another's frames. A zeroed
// cache is ready, and belongs to one thread.
#pragma once

#include "base/vector.h"
#include "unwind/include/engine.h"

struct cached_image {
	struct buffer image, index_bytes;
	struct index *index; // NULL if the image is of no use
};

struct image_cache {
	VECTOR(struct cached_image) images;
	size_t size;
};

void image_cache_deinit(struct image_cache *cache);

// Makes room. Call it between crashes: it closes indexes.
void image_cache_trim(struct image_cache *cache);

// Takes an image that is new to it, leaving the buffer empty. Returns NULL if it cannot be indexed.
const struct index *image_cache_index(struct image_cache *cache, struct buffer *image);
