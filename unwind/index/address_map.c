#include "unwind/index/address_map.h"

#include "base/cursor.h"

#define ENTRIES_PER_PAGE 16 // on average
#define MAX_SHIFT 16

void address_map_write(struct buffer *out, const uint32_t *offsets, size_t count)
{
	uint32_t first = count ? offsets[0] : 0, extent = count ? offsets[count - 1] - first : 0;
	uint32_t shift = 0;
	while (shift < MAX_SHIFT && extent >> shift > count / ENTRIES_PER_PAGE)
		shift++;
	uint32_t page_count = (extent >> shift) + 1;
	buffer_append(out, (uint32_t[]){ (uint32_t)count, first, shift, page_count },
		      4 * sizeof first);

	uint32_t below = 0;
	for (uint64_t page = 0; page <= page_count; page++) {
		while (below < count && (offsets[below] - first) >> shift < page)
			below++;
		buffer_append(out, &below, sizeof below);
	}
	for (size_t i = 0; i < count; i++) {
		uint16_t low = (uint16_t)((offsets[i] - first) & ((1u << shift) - 1));
		buffer_append(out, &low, sizeof low);
	}
}

bool address_map_open(struct address_map *map, struct bytes bytes)
{
	struct cursor c = cursor_over(bytes, HOST_BIG_ENDIAN);
	map->count = cursor_u32(&c);
	map->first = cursor_u32(&c);
	map->shift = cursor_u32(&c);
	map->page_count = cursor_u32(&c);
	map->pages = (const void *)cursor_bytes(&c, (map->page_count + UINT64_C(1)) * 4).data;
	map->low = (const void *)cursor_bytes(&c, map->count * UINT64_C(2)).data;
	return !c.failed && map->shift <= MAX_SHIFT;
}

uint32_t address_map_offset(const struct address_map *map, uint32_t entry)
{
	uint32_t page = 0;
	for (uint32_t left = map->page_count; left > 1; left -= left / 2)
		page += map->pages[page + left / 2] <= entry ? left / 2 : 0;
	return map->first + (page << map->shift) + map->low[entry];
}

uint32_t address_map_next(const struct address_map *map, uint32_t offset)
{
	uint32_t entry = address_map_find(map, offset);
	uint32_t next = entry == NOT_IN_MAP ? 0 : entry + 1;
	uint32_t found = next < map->count ? address_map_offset(map, next) : 0;
	return found > offset ? found : UINT32_MAX; // so that no damage leads a listing in circles
}
