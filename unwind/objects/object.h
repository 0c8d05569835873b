// An ELF file's headers as plain structs, whatever its word size and byte order. An object borrows
// the file's bytes and lives in the arena that it was read with; once read, threads may share it.
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"

#include <elf.h>

#define SMALLEST_PAGE (4 * KIB)
#define MAX_COMPRESSION_RATIO 1032 // deflate's own; zstd and xz could claim far more

struct segment {
	uint32_t type, flags;
	uint64_t address, memory_size;
	uint64_t offset, file_size;
	uint64_t alignment;
};

struct section {
	const char *name; // a .zdebug section goes by its usual one
	uint32_t type, link, info;
	uint64_t flags;
	uint64_t address, size;
	uint64_t alignment;
	struct bytes stored; // as much as the file holds of it, perhaps compressed
	bool is_zdebug;
};

struct object {
	struct bytes file;
	const struct arch *arch; // NULL for a CPU without a descriptor
	unsigned type, machine, word_size;
	uint32_t flags;
	bool big_endian;
	uint64_t entry;
	uint64_t segments_offset, segments_end; // of the table in the file
	uint64_t base, end;			// the addresses that it loads at, before relocation
	bool truncated;
	bool is_embedded;  // it lay inside another
	bool is_generated; // by a JIT, so no linker has discarded any of its code

	struct segment *segments;
	size_t segment_count;
	struct section *sections;
	size_t section_count;
	const struct section *descriptors;    // .opd, or NULL
	const struct section *generated_text; // its .text, which may have no contents; or NULL
};

// The start of a file is enough: what is cut off is left out.
bool object_read(struct object *object, struct bytes file, struct arena *arena, struct error *err);

// The first of that name or type with any contents, or NULL.
const struct section *object_section(const struct object *object, const char *name);
const struct segment *object_segment(const struct object *object, uint32_t type);

// What the file holds from `address` to the end of its segment.
struct bytes object_bytes_at(const struct object *object, uint64_t address);

// Where the code starts that a function's address stands for. That may carry the instruction set
// in its lowest bit, which is kept, or be a descriptor's in .opd, which a debug file cannot follow.
uint64_t object_function_entry(const struct object *object, uint64_t address);

// Leaves the object as if its compressed sections were empty.
void object_drop_packed_sections(struct object *object);

// The size that its contents claim to have, once decompressed.
uint64_t section_size(const struct object *object, const struct section *section);
// Decompresses into the arena where needed.
bool section_contents(const struct object *object, const struct section *section,
		      struct arena *arena, struct bytes *contents, struct error *err);
// The same, but faster for a large one: into a heap block, which the caller frees either way.
bool section_load(const struct object *object, const struct section *section, void **block,
		  struct bytes *contents, struct error *err);

struct note {
	struct bytes owner; // with its NUL
	uint32_t type;
	struct bytes contents;
};

// Returns false after the last note, and fails the cursor if one was cut short.
bool note_next(struct cursor *notes, uint64_t alignment, struct note *note);
bool note_is_from(const struct note *note, const char *owner);

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two)
{
	return add_saturating(value, power_of_two - 1) & ~(power_of_two - 1);
}
