// The index file: one per module, position-independent, and used straight from mmap. It is a cache,
// in the host's byte order; any change here, or to what goes in, raises UNSPOOL_INDEX_VERSION.
//
// Addresses are 32-bit offsets from the module's base. Strings are numbered from 1, and 0 is none.
#pragma once

#include "base/bytes.h"

#define INDEX_MAGIC "unspool\x1a"

enum index_part {
	PART_SEGMENTS, // struct index_segment[]

	PART_RULE_MAP,	// an address map of rows
	PART_RULE_ROWS, // for each row, 1 + a rule's offset / 4, or 0: `rule_row_size` bytes each
	PART_RULES,	// struct rule, back to back

	PART_FUNCTION_MAP,
	PART_FUNCTIONS, // struct index_function[]

	PART_RETURN_MAP, // every address that follows a call, with its mode bit
	PART_RETURNS,	 // for each, a byte that tags the callee

	PART_LANDMARK_MAP,
	PART_LANDMARKS, // struct landmark[]

	PART_ARGUMENT_MAP,
	PART_ARGUMENTS, // uint32_t[]: how many bytes of them a function's callers push

	PART_CONSTANTS, // .rodata, if the module registers generated code with libunwind

	PART_BLOCK_MAP,	   // an address map of blocks of locations
	PART_BLOCK_STARTS, // uint32_t[blocks + 1], offsets in the next part
	PART_LOCATIONS,
	PART_CALLS,

	PART_STRING_STARTS, // uint32_t[strings + 1], offsets in the next part
	PART_STRINGS,	    // each followed by a NUL, or else a name in pieces: see name_pieces.h
	PART_COUNT,
};

struct index_header {
	char magic[8];
	uint32_t version;
	uint16_t machine;
	uint8_t word_size, big_endian;
	uint64_t size; // of the whole file

	uint64_t base;	    // the address that the module was linked at
	uint64_t span;	    // how far it extends from there
	uint64_t entry;	    // an offset; 0 for none
	uint64_t dynamic;   // the offset of the dynamic segment; 0 for none
	uint64_t constants; // the offset of that part's bytes
	uint32_t code_start, code_end;
	uint32_t code_id, debug_id, soname, interpreter;
	uint32_t first_warning, warning_count;
	uint32_t rule_row_size; // 2 or 4
	uint32_t elf_flags;
	uint32_t is_fixed; // linked to load at `base` and nowhere else
	// Made from Breakpad files alone, which show neither segments nor all of the code. Its
	// `span` and the code's bounds are those of what they describe.
	uint16_t lacks_layout;
	uint16_t has_breakpad_file;

	struct {
		uint64_t offset, size;
	} parts[PART_COUNT]; // each aligned to 8
};

struct index_segment {
	uint64_t address, memory_size; // the address is an offset, like the rest
	uint64_t file_offset, file_size;
	uint64_t executable;
};

struct index_function {
	uint32_t start, end, name;
};

// A byte is enough to tell, nearly always, whether a call was to a given function.
enum {
	CALLEE_UNKNOWN,
	CALLEE_IMPORTED,
	FIRST_CALLEE_TAG
};

static inline uint8_t callee_tag(uint32_t name)
{
	return (uint8_t)(FIRST_CALLEE_TAG + name % (256 - FIRST_CALLEE_TAG));
}

// A location is a file, a line and the innermost inlined call, and holds up to the next one. Each
// is stored as its difference from the one before, starting in each block from zero:
//
//     uleb  offset << 2 | LOCATION_NEW_CALL | LOCATION_NEW_FILE
//     sleb  line
//     sleb  file, if new
//     sleb  call, if new
//
// A call is known by 1 + its offset in PART_CALLS, where equal calls are stored once, each after
// its parent, as four uleb: the callee's name, the file and line of the call, and the parent or 0.
#define LOCATIONS_PER_BLOCK 16
enum {
	LOCATION_NEW_FILE = 1,
	LOCATION_NEW_CALL = 2,
	LOCATION_FLAG_BITS = 2
};
