// When each module was last of use, and whether it is pinned, which together say when it expires.
// A use is an upload, a new crash or a lookup that needs it, or a client's download. It is recorded
// to the second, so most uses write nothing. Functions that take a `db` run in their caller's
// transaction.
#pragma once

#include "store/symbol_list.h"

// These may be called in a transaction that only reads. The first returns `module`, which may be 0.
int64_t module_note_use(struct db *db, int64_t module);
void key_note_use(struct db *db, struct bytes key);

// At start, with the age at which they expire, or 0. A module from before uses were recorded
// counts as used now.
void modules_set_expiry(struct db *db, int64_t age);
// The module that has gone unused for longest, if that is since before `time` and it is not pinned;
// or 0. One that others link to takes on their last use, and if that saves it `is_saved` is set.
int64_t module_next_unused(struct db *db, int64_t time, bool *is_saved);

struct pinning {
	const char *id; // as in `struct symbol_filter`
	bool pins;
	const char *actor;
};

// Pins or unpins the modules of the files that match, or fails with ERR_NOT_FOUND. It may block.
bool symbols_set_pin(struct store *store, const struct pinning *pinning, struct error *err);
