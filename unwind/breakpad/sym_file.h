// The head of a Breakpad symbol file: which module it describes. A file borrows its bytes, keeps
// its strings in the arena given, and may then be read by any number of threads.
#pragma once

#include "unwind/objects/identity.h"

// What the module was, which decides how its ids and its rules are to be read.
enum sym_origin {
	SYM_FROM_ELF,
	SYM_FROM_MACH_O,
	SYM_FROM_PE,
};

struct sym_file {
	struct bytes whole;
	struct bytes head;    // the MODULE line
	struct bytes body;    // all that follows it
	uint64_t head_number; // among the lines
	bool ends_mid_line;
	enum sym_origin origin;
	const struct arch *arch; // NULL for a CPU without a descriptor
	struct identity identity;
	// Not so for an id of 16 bytes, which may be a hash of the code that stands in for one.
	bool has_whole_build_id;
	const char *debug_file; // may be empty, like the next
	const char *code_file;
};

// Reads the MODULE line, and the INFO lines that follow it.
bool sym_file_open(struct sym_file *file, struct bytes bytes, struct arena *arena,
		   struct error *err);
