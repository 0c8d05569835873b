// Memory that the server shares with one worker, so that a snapshot and its report cross with one
// copy each way and none by the kernel. The worker can change any of it at any moment: the server
// reads each byte once, and parses only its own copy.
#pragma once

#include "base/bytes.h"

#include <stdalign.h>

#define WINDOW_PANE_SIZE (8 * MIB) // of which only what is used takes memory
#define MAX_KEPT_ANSWERS 4096

struct window {
	// The numbers of the kept answers that the worker has used for this crash: see answers.h.
	// They are here so that they outlast it.
	volatile uint16_t recall_count, recalls[MAX_KEPT_ANSWERS];
	alignas(64) uint8_t to_worker[WINDOW_PANE_SIZE];
	uint8_t to_server[WINDOW_PANE_SIZE];
};

// A descriptor for a new window, whose size nobody can change; or -1, with errno set.
int window_create(void);
// NULL on failure, with errno set. The descriptor may be closed afterwards.
struct window *window_map(int fd);
// Takes NULL too.
void window_unmap(struct window *window);
