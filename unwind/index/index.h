// Looking things up in an open index. Nothing here locks or parses more than it returns, and a
// damaged file gives wrong answers at worst. Results point into the index's bytes, except for long
// names, which are spelled out in the caller's arena. Safe from any thread.
#pragma once

#include "unwind/code/landmarks.h"
#include "unwind/include/engine.h"
#include "unwind/index/address_map.h"
#include "unwind/index/format.h"
#include "unwind/objects/identity.h"
#include "unwind/tables/rule.h"

struct index {
	const struct index_header *header;
	const struct arch *arch; // NULL for a CPU without a descriptor
	struct identity identity;
	const struct index_segment *segments;
	size_t segment_count;
	struct bytes parts[PART_COUNT];
	struct address_map rows, functions, returns, landmarks, arguments, blocks;
};

// Strings are followed by a NUL; `data` is NULL for what is not known. A line of 0 is not known.
struct place {
	struct bytes function, file;
	uint32_t line;
	uintptr_t function_key; // among all open indexes, no other name has it; 0 for none
};

#define MAX_INLINES 128

struct symbol {
	struct place place; // in the physical function
	uint32_t function_start;
	size_t inline_count;
	struct place inlines[MAX_INLINES]; // innermost first
};

// The rule of one row, or NULL if the row is a gap. Only its size and source are checked.
const struct rule *index_row_rule(const struct index *index, uint32_t row);

static inline const struct rule *index_rule(const struct index *index, uint64_t offset)
{
	if (offset > UINT32_MAX)
		return NULL;
	return index_row_rule(index, address_map_find(&index->rows, (uint32_t)offset));
}

static inline const struct landmark *index_landmark(const struct index *index, uint64_t offset)
{
	uint32_t entry = address_map_find(&index->landmarks, (uint32_t)offset);
	const struct landmark *all = (const void *)index->parts[PART_LANDMARKS].data;
	return entry != NOT_IN_MAP && offset < all[entry].end ? &all[entry] : NULL;
}

static inline uint32_t index_arguments_size(const struct index *index, uint64_t offset)
{
	uint32_t entry = address_map_find(&index->arguments, (uint32_t)offset);
	const uint32_t *sizes = (const void *)index->parts[PART_ARGUMENTS].data;
	return entry != NOT_IN_MAP && offset <= UINT32_MAX ? sizes[entry] : 0;
}

// The module's own bytes from there on, in the rare index that has any.
static inline struct bytes index_constants(const struct index *index, uint64_t offset)
{
	return bytes_from(index->parts[PART_CONSTANTS], offset - index->header->constants);
}

// Whether it can serve a process on that CPU. A Breakpad file may not say which CPU it is for, and
// calls both sizes of MIPS by one name.
static inline bool index_suits(const struct index *index, const struct arch *arch)
{
	return index->header->lacks_layout
		       ? !index->arch || index->arch->elf_machine == arch->elf_machine
		       : arch_is_same_cpu(index->arch, arch);
}

// Whether a Breakpad file has to do in place of the binary, whose code would show more.
static inline bool index_rests_on_breakpad(const struct index *index)
{
	return index->header->has_breakpad_file && index->returns.count == 0;
}

// Whether a call returns there, and if so the tag of its callee.
bool index_return(const struct index *index, uint64_t offset, unsigned *callee);

const struct index_function *index_function(const struct index *index, uint64_t offset);
// A function's name is not known here if it is long: see name_pieces.h.
struct bytes index_string(const struct index *index, uint64_t number);
// A function's name may have to be spelled out, into the arena. So its address does not identify
// it.
struct bytes index_name(const struct index *index, uint64_t number, struct arena *arena);
void index_symbol(const struct index *index, uint64_t offset, struct arena *arena,
		  struct symbol *symbol);

// A symbol a step at a time, and by its strings' numbers, for those who need not spell them.
struct site {
	uint64_t file, line;
	uint64_t call; // the inlined call that it lies in, or 0
};

struct site index_site(const struct index *index, uint64_t offset);
// Moves out to where its call was made, and returns the callee's name. There must be a call.
uint64_t index_leave_call(const struct index *index, struct site *site);
// Where the file, the line or the inlined calls next change.
uint64_t index_location_end(const struct index *index, uint32_t offset);
