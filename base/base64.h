// Decoding base64. libcrypto has this too, but costs every start of the CLI more than a walk does.
#pragma once

#include "base/arena.h"

// Takes either alphabet, with or without padding and line breaks. The result is in the arena.
bool base64_decode(struct arena *arena, struct bytes text, struct bytes *decoded);
