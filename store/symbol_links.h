// Links between symbol files of different modules. A binary needs "dwo:ID", say, and a .dwo or a
// .dwp offers it; whichever comes first, the binary's index is built from both. A linked file may
// need others in turn. Every function runs in its caller's transaction.
//
// Releases share the units that did not change between them, so each one's .dwp offers something to
// all the rest. Of those that offer a unit, a module chooses the ones that have the largest share
// of its units, as the index builder would. A new release then leaves the old ones alone.
#pragma once

#include "store/symbols.h"

// A worker maps them all at once, and a process has 65,530 mappings.
#define MAX_LINKED_FILES 32768

// If the file offers anything that it did not before, its users are outdated.
void links_save(struct db *db, int64_t file, const struct description *description);
// Sets the module's `dwp_share` and linked files, in a fixed order: those that its files need, or
// that `more_needs` name.
void links_follow(struct db *db, struct module *module, struct bytes more_needs,
		  struct arena *arena);

typedef void user_visitor(struct db *db, int64_t module, void *context);

// Visits the modules whose indexes are built from this file, other than its own; some perhaps
// twice.
void links_visit_users(struct db *db, int64_t file, user_visitor *visitor, void *context);
void links_outdate_users(struct db *db, int64_t file);
