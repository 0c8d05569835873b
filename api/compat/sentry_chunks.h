// What sentry-cli's routes agree on about chunks.
#pragma once

#include "base/arena.h"

#define CHUNK_SIZE (8 * MIB)

// A SHA-1 in lower-case hex; or NULL, if the text is none.
const char *read_sha1(struct arena *arena, struct bytes text);
