// A shape is what crashes of one kind have in common: their traits, such as the signal, the system
// and the functions on the stack. Each is stored and posted once, however many crashes have it, so
// most crashes cost search nothing for their stacks. Every function runs in its caller's
// transaction.
#pragma once

#include "store/catalog/db.h"

#define LACKS "lacks" // a trait for each module without symbols: "DEBUG_ID/CODE_ID/NAME"

// `traits` is a pack: key, value, key, value... Counts one more crash that has the shape, and
// returns its number.
int64_t shape_take(struct db *db, struct bytes traits);
// One fewer has it. The last takes the shape away.
void shape_give_back(struct db *db, int64_t number);
// They last until the next call.
struct bytes shape_traits(struct db *db, int64_t number);
// The first value of one of them, in the arena; or NULL.
const char *shape_trait(struct db *db, int64_t number, const char *key, struct arena *arena);
