// The packets of gdb's remote protocol, over a Unix socket.
#pragma once

#include "base/buffer.h"

#include <stdio.h>
#include <sys/types.h>

struct remote {
	FILE *in;
	struct buffer reply;
	bool owes_acknowledgement;
};

// Waits for the child process `server` to listen at `path`.
void remote_init(struct remote *remote, const char *path, pid_t server);
void remote_deinit(struct remote *remote);

// Sends a packet and returns the answer, which lasts until the next is sent.
const char *remote_ask(struct remote *remote, const char *format, ...) PRINTF_LIKE(2, 3);
