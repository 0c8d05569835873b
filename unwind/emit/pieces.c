#include "unwind/emit/pieces.h"

bool piece_next(const struct index *index, struct piece *piece)
{
	uint32_t start = (uint32_t)max_u64(piece->end, index->header->code_start);
	const struct index_function *function = index_function(index, start);
	uint64_t end =
		min_u64(address_map_next(&index->rows, start),
			function ? function->end : address_map_next(&index->functions, start));
	*piece = (struct piece){ start, (uint32_t)min_u64(end, index->header->code_end),
				 index_rule(index, start), function };
	return piece->start < piece->end;
}
