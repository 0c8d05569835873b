// Finding a module by the ids that other tools ask with, which may be in either case. A lookup runs
// in its caller's transaction, counts as a use of the module, and returns its number, or 0.
#pragma once

#include "store/symbols.h"

// That of an ELF file; or of a dwz file, whose module is a companion.
int64_t module_by_build_id(struct db *db, const char *build_id);
// A debug id is only the start of a build id, so a `code_id` that is not NULL may rule a module
// out.
int64_t module_by_debug_id(struct db *db, const char *debug_id, const char *code_id);
// On Windows a code id is just a time and a size, so there the file's name has to match too.
int64_t module_by_code_id(struct db *db, const char *code_id, const char *code_file);

// The name of the module's PDB, in the arena; or NULL.
const char *module_pdb_name(struct db *db, int64_t module, struct arena *arena);
// What a symbol server calls a debug file's Breakpad file: "xul.sym", "libc.so.6.sym".
const char *sym_file_name(struct arena *arena, const char *debug_file);
