// A module's code from end to end, cut wherever the rule or the function changes. A piece points
// into its index. Safe from any thread.
#pragma once

#include "unwind/index/index.h"

struct piece {
	uint32_t start, end;		       // offsets from the module's base
	const struct rule *rule;	       // NULL where there is none
	const struct index_function *function; // likewise
};

// Moves on to the piece that starts where this one ends. A zeroed piece comes before the first.
bool piece_next(const struct index *index, struct piece *piece);

// NULL for no function. The name may lie in the arena.
static inline const char *function_name(const struct index *index,
					const struct index_function *function, struct arena *arena)
{
	return function ? (const char *)index_name(index, function->name, arena).data : NULL;
}
