#include "unwind/walk/image_cache.h"

#include "unwind/index/build.h"
#include "unwind/tables/tables.h"

// What is kept between crashes. The caller limits what one crash adds.
#define KEPT_IMAGES 32
#define KEPT_SIZE (64 * MIB)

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

const struct index *image_cache_index(struct image_cache *cache, struct buffer *image)
{
	struct bytes contents = buffer_bytes(image);
	vector_each(entry, &cache->images)
		if (bytes_equal(buffer_bytes(&entry->image), contents))
			return entry->index;
	if (!vector_push(&cache->images, (struct cached_image){ .image = *image }))
		return NULL;
	*image = (struct buffer){ 0 };

	struct cached_image *entry = vector_last(&cache->images);
	struct error err;
	struct build_options options = { 1, ALL_SOURCES, .read_code = true, .is_hurried = true };
	if (index_build(&contents, 1, options, &entry->index_bytes, &err))
		entry->index = unspool_open_index(buffer_bytes(&entry->index_bytes), &err);
	cache->size += contents.size + entry->index_bytes.size;
	return entry->index;
}
