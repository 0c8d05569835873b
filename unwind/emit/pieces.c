#include "unwind/emit/pieces.h"

static uint32_t next_entry_after(const struct address_map *map, uint32_t offset)
{
	uint32_t entry = address_map_find(map, offset);
	uint32_t next = entry == NOT_IN_MAP ? 0 : entry + 1;
	return next < map->count ? address_map_offset(map, next) : UINT32_MAX;
}

bool piece_next(const struct index *index, struct piece *piece)
{
	uint32_t start = (uint32_t)max_u64(piece->end, index->header->code_start);
	const struct index_function *function = index_function(index, start);
	uint64_t end =
		min_u64(next_entry_after(&index->rows, start),
			function ? function->end : next_entry_after(&index->functions, start));
	*piece = (struct piece){ start, (uint32_t)min_u64(end, index->header->code_end),
				 index_rule(index, start), function };
	return piece->start < piece->end;
}
