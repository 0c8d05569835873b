#include "unwind/walk/image_cache.h"

// What is kept between crashes. One crash may add as much again, and no more.
#define KEPT_IMAGES 32
#define KEPT_SIZE (4 * MIB)

void image_cache_deinit(struct image_cache *cache)
{
	vector_each(entry, &cache->images) {
		unspool_close_index(entry->index);
		buffer_deinit(&entry->image);
		buffer_deinit(&entry->index_bytes);
	}
	vector_deinit(&cache->images);
	cache->size = 0;
}

void image_cache_trim(struct image_cache *cache)
{
	if (cache->images.count > KEPT_IMAGES || cache->size > KEPT_SIZE || cache->images.failed)
		image_cache_deinit(cache);
}

const struct index *image_cache_index(struct image_cache *cache, struct bytes image)
{
	vector_each(entry, &cache->images)
		if (bytes_equal(buffer_bytes(&entry->image), image))
			return entry->index;
	if (cache->images.count >= (size_t)2 * KEPT_IMAGES ||
	    cache->size + image.size > 2 * KEPT_SIZE ||
	    !vector_push(&cache->images, (struct cached_image){ 0 }))
		return NULL;

	struct cached_image *entry = vector_last(&cache->images);
	struct error err;
	buffer_append(&entry->image, image.data, image.size);
	if (unspool_build_index(&image, 1, 1, &entry->index_bytes, &err))
		entry->index = unspool_open_index(buffer_bytes(&entry->index_bytes), &err);
	cache->size += image.size + entry->index_bytes.size;
	return entry->index;
}
