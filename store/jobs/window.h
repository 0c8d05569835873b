// Memory that the server shares with one worker, so that a snapshot and its report cross with one
// copy each way and none by the kernel. The worker can change any of it at any moment: the server
// reads each byte once, and parses only its own copy.
#pragma once

#include "base/bytes.h"

#include <stdalign.h>

#define WINDOW_PANE_SIZE MIB
#define MAX_KEPT_ANSWERS 256

struct window {
	// The worker sets one for each kept answer that it uses: see answers.h. They outlast it.
	volatile uint8_t recalled[MAX_KEPT_ANSWERS];
	alignas(64) uint8_t to_worker[WINDOW_PANE_SIZE];
	uint8_t to_server[WINDOW_PANE_SIZE];
};

// A descriptor for a new window, whose size nobody can change; or -1, with errno set.
int window_create(void);
// NULL on failure, with errno set. The descriptor may be closed afterwards.
struct window *window_map(int fd);
// Takes NULL too.
void window_unmap(struct window *window);
