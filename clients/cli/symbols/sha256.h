// SHA-256, from libcrypto, which is loaded on first use. For the main thread only.
#pragma once

#include "base/arena.h"

// In lower-case hex; or NULL without the library.
const char *sha256_of(struct bytes data, struct arena *arena);
