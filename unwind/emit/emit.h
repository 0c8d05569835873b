// Writing a module's rules back out as one table, in an ELF file of their own, or with its names
// as a Breakpad file. An emission belongs to one thread, and borrows the index and the object that
// the index was built from.
#pragma once

#include "base/vector.h"
#include "unwind/emit/pieces.h"

// Code that has a rule, but none that the format can express. The table has a gap there.
struct omission {
	struct piece piece;
	const char *reason; // constant
};

struct emission {
	const struct object *object;
	const struct index *index;
	struct bytes model; // may be empty: a Breakpad file whose system, name and ids to copy

	struct buffer file;
	size_t row_count;
	VECTOR(struct omission) omissions; // in order of address

	// What else a Breakpad file could not say.
	size_t signal_rows;    // that are not marked as such
	size_t lossy_rows;     // that give up a register besides sp and the return address
	size_t homeless_lines; // that lie in no function
};

#define LATEST_SFRAME_VERSION 3

// These fill `file`. They fail for a CPU that the format does not know, or for want of memory.
bool emit_sframe(struct emission *emission, unsigned version, struct error *err);
bool emit_debug_frame(struct emission *emission, struct error *err);
// `name` is the module's, unless it has a SONAME.
bool emit_breakpad(struct emission *emission, const char *name, struct error *err);

static inline void emission_deinit(struct emission *emission)
{
	buffer_deinit(&emission->file);
	vector_deinit(&emission->omissions);
}
