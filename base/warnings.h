// What went wrong without stopping the work. The list is short and free of repeats, however
// damaged the input. The text lives in the arena; a list belongs to one thread.
#pragma once

#include "base/arena.h"

#define MAX_WARNINGS 32

struct warnings {
	struct arena *arena;
	const char *items[MAX_WARNINGS];
	size_t count;
};

void warn(struct warnings *list, const char *format, ...) PRINTF_LIKE(2, 3);
