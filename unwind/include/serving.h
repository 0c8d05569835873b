// Held symbols, in the forms that other tools ask for. As in engine.h, callers own all the bytes,
// and nothing here has state.
#pragma once

#include "unwind/include/engine.h"

// Debuggers

enum debug_part_kind {
	DEBUG_PART_DEBUGINFO,  // a file with DWARF, or a debug file with only a symbol table
	DEBUG_PART_EXECUTABLE, // a file with the code
	DEBUG_PART_SECTION,    // as it is stored, so perhaps compressed
};

struct debug_part {
	size_t file; // a position in the list
	uint64_t offset, size;
};

// Picks the best of the ELF files that share a build id. Fails with ERR_NOT_FOUND if none will do.
// `section` is read for that kind only.
bool unspool_find_debug_part(const struct bytes *files, size_t file_count,
			     enum debug_part_kind kind, const char *section,
			     struct debug_part *part, struct error *err);

// Breakpad's symbol servers

// Appends all that the index knows, as a Breakpad file, to the empty buffer `out`. It is called
// `name`, unless it has a SONAME. An index does not record a module's system, so for any but Linux
// give one of its Breakpad files as the `model`, whose first records are then copied.
bool unspool_write_breakpad(const struct index *index, const char *name, struct bytes model,
			    struct buffer *out, struct error *err);

// Mozilla's symbolication, version 5

// For a whole request.
#define UNSPOOL_MAX_SYMBOLICATION_JOBS 10
#define UNSPOOL_MAX_SYMBOLICATION_MODULES 8192
#define UNSPOOL_MAX_SYMBOLICATION_FRAMES 100000
#define UNSPOOL_MAX_SYMBOLICATION_REPLY_SIZE UNSPOOL_MAX_REPORT_SIZE

// Appends the reply to the empty buffer `out`. The source is asked for "id:DEBUG_ID", in the case
// that the request has it, and its first index is used. A request that is wrong or has too much in
// it gives ERR_MALFORMED, and a reply that is too large ERR_LIMIT.
bool unspool_symbolicate(struct bytes request, struct symbol_source symbols, struct buffer *out,
			 struct error *err);
