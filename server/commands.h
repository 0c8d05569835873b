// What unspoold does besides serving: backup, restore and check. Results go to standard output, and
// trouble to the log. For the main thread.
#pragma once

#include "server/settings.h"

struct command_request {
	struct settings settings;
	const char *operand;
	bool json, dry_run;
};

// Returns the exit status.
typedef int command_function(const struct command_request *request);

// If the first argument names a command, reads its options and returns it; and otherwise reads
// those of the server, and returns NULL. It exits as settings_read does.
command_function *command_read(struct command_request *request, int argc, char **argv);
