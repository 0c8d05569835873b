// Finds which of a sorted list of offsets is the last at or below a given one. A table of pages
// narrows the search to a few entries, and means that each entry needs only its low 16 bits:
//
//     uint32_t count, first, shift, page_count
//     uint32_t pages[page_count + 1]    how many entries lie below each page
//     uint16_t low[count]               each entry's place within its page
//
// An open map borrows its bytes, and is safe from any thread.
#pragma once

#include "base/buffer.h"

#define NOT_IN_MAP UINT32_MAX

struct address_map {
	uint32_t count, first, shift, page_count;
	const uint32_t *pages;
	const uint16_t *low;
};

// The offsets must rise strictly.
void address_map_write(struct buffer *out, const uint32_t *offsets, size_t count);
bool address_map_open(struct address_map *map, struct bytes bytes);

// The offset of an entry. This searches the pages: it is for listings, not for walks.
uint32_t address_map_offset(const struct address_map *map, uint32_t entry);
// The offset of the first entry above this one, or UINT32_MAX. It is as slow.
uint32_t address_map_next(const struct address_map *map, uint32_t offset);

// Returns an entry below `count`, or NOT_IN_MAP, however damaged the map.
static inline uint32_t address_map_find(const struct address_map *map, uint32_t offset)
{
	if (offset < map->first)
		return NOT_IN_MAP;
	uint32_t page = (offset - map->first) >> map->shift;
	if (page >= map->page_count)
		return map->count - 1;
	uint32_t within = (offset - map->first) & ((1u << map->shift) - 1);
	uint32_t low = map->pages[page], high = map->pages[page + 1];
	if (low > high || high > map->count)
		return NOT_IN_MAP;
	// Written so as to compile to conditional moves, since these branches cannot be predicted.
	uint32_t left = high - low;
	for (; left > 1; left -= left / 2)
		low += map->low[low + left / 2 - 1] <= within ? left / 2 : 0;
	return low - (left == 0 || map->low[low] > within);
}
