// What the operator has asked for, by flags or by the environment. For the main thread.
#pragma once

#include "store/store.h"

#include <sys/socket.h>

struct settings {
	struct store_settings store;
	struct sockaddr_storage address;
	uint64_t stall_timeout; // milliseconds
	uint64_t max_connections, request_memory, request_disk;
	unsigned threads; // of the pool that serves requests
	bool no_auth, open_submit;
	const char *public_url; // may be NULL
	struct arena arena;
};

// Exits for --help, --version or a mistake.
void settings_read(struct settings *settings, int argc, char **argv);
void settings_deinit(struct settings *settings);
