// What the operator has asked for, by flags or by the environment. For the main thread.
#pragma once

#include "base/options.h"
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

#define MAX_SHARED_OPTIONS 12

// The same, for a command that takes its own options and those of the server's that are named.
// Returns the index in argv of its first operand.
int settings_read_some(struct settings *settings, const struct usage *usage,
		       const char *const shared[MAX_SHARED_OPTIONS], int argc, char **argv);
void settings_deinit(struct settings *settings);
