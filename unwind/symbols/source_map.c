#include "unwind/symbols/source_map.h"

void source_map_deinit(struct source_map *map)
{
	arena_deinit(&map->arena);
	vector_deinit(&map->names);
	vector_deinit(&map->files);
	vector_deinit(&map->functions);
	vector_deinit(&map->function_spans);
	vector_deinit(&map->calls);
	vector_deinit(&map->locations);
	vector_deinit(&map->located);
}

bool source_map_lacked_memory(const struct source_map *map)
{
	return map->arena.failed || map->names.failed || map->files.failed ||
	       map->functions.failed || map->function_spans.failed || map->calls.failed ||
	       map->locations.failed || map->located.failed;
}

const struct location *location_at(const struct location *locations, size_t count, uint32_t offset)
{
	while (count > 1) {
		size_t half = count / 2;
		if (locations[half].offset <= offset)
			locations += half;
		count -= half;
	}
	return locations;
}
