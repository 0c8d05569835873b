// What one compilation unit says about its code, in no format's terms. Addresses are offsets from
// the module's base. Strings are borrowed from the debug information or live in the map's arena.
// A map belongs to one thread at a time.
//
// Names, files and calls are numbered from 1 within the map, so that 0 can mean none.
#pragma once

#include "base/arena.h"
#include "base/spans.h"

struct source_function {
	uint32_t entry;
	uint32_t name;
	bool is_folded; // the linker gave its code to other functions too
};

// One function inlined into another. A parent is always numbered below its children.
struct inlined_call {
	uint32_t name;
	uint32_t file, line; // of the call
	uint32_t parent;     // 0 if the caller is the physical function
};

// Holds from its offset up to the next location's.
struct location {
	uint32_t offset;
	uint32_t file, line;
	uint32_t call; // the innermost
};

typedef VECTOR(struct location) location_list;

struct source_map {
	struct arena arena;
	VECTOR(const char *) names; // perhaps mangled; may be NULL
	VECTOR(const char *) files; // may be NULL
	VECTOR(struct source_function) functions;
	span_list function_spans; // each value is a number in `functions`
	VECTOR(struct inlined_call) calls;
	location_list locations; // sorted
	span_list located;	 // where the locations hold: sorted and disjoint
	uint32_t demerit;	 // where maps overlap, the one with the least is heard
	bool damaged;
};

void source_map_deinit(struct source_map *map);
bool source_map_lacked_memory(const struct source_map *map);

// The last of these sorted locations at or below `offset`, or else the first.
const struct location *location_at(const struct location *locations, size_t count, uint32_t offset);
