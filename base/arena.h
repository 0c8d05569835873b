// Scratch memory with one budget and one release. An arena belongs to one thread at a time.
// A zeroed arena is ready to use and has no budget. Failure is remembered in `failed`, so code
// that can do without an allocation may go on, and its caller tests once.
#pragma once

#include "base/bytes.h"

#include <stdarg.h>

struct arena {
	struct arena_block *blocks;
	uint8_t *next;
	size_t room;   // bytes free at `next`
	size_t held;   // bytes in all blocks
	size_t used;   // bytes handed out, which unlike those do not depend on earlier jobs
	size_t budget; // the most that may be held; 0 for no limit
	bool failed;
};

void arena_deinit(struct arena *arena);
// Releases everything too, but keeps some memory for the next job, which is likely to be as large.
void arena_reset(struct arena *arena);

// Zeroed memory, or NULL on overflow or an exhausted budget.
void *arena_array(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);

// These yield "" on failure, never NULL.
const char *arena_string(struct arena *arena, struct bytes text);
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
const char *arena_vprintf(struct arena *arena, const char *format, va_list args) PRINTF_LIKE(2, 0);
