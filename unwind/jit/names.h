// What JITs call their code. They have one string to say everything in, and some of what they put
// there differs from run to run. No state.
#pragma once

#include "unwind/index/index.h"

struct jit_name {
	const char *function, *file; // in the arena; either may be NULL
};

// Takes apart "JS:*load /srv/app.js:12:3" and its like. Any other name stays as it is.
struct jit_name jit_name_parse(struct arena *arena, struct bytes text);

// Appends a function's name as it is in every run: without addresses, and without the numbers of
// Java's lambdas and LuaJIT's traces.
void jit_name_append_stable(struct buffer *out, const struct place *place);
