// Telling a module's own ELF files from the companions that hold more of its DWARF, and the links
// from one file to another. Results borrow the file's bytes or live in the arena. No state.
#pragma once

#include "unwind/include/engine.h"
#include "unwind/objects/object.h"

// FORM_ELF for anything that is no companion.
enum symbol_form form_of_object(const struct object *object);

// dwz moves what several files' DWARF has in common into a supplement, which each of them names.
struct supplement_link {
	struct bytes id; // empty if the file names none
	const char *path;
};

struct supplement_link supplement_needed_by(const struct object *object, struct arena *arena);
// What a FORM_DWZ file is known by; empty if that is damaged.
struct bytes supplement_id(const struct object *supplement, struct arena *arena);

// What .gnu_debuglink says of a stripped file's debug file.
struct debug_link {
	const char *name; // NULL if the file names none
	uint32_t crc;	  // of the whole debug file
};

struct debug_link debug_link_of(const struct object *object);

// Of two files that offer the same, one may be a broken copy. Only their contents may decide.
int companions_by_soundness(const struct object *a, const struct object *b);
