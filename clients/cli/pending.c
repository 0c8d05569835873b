// Commands that are declared, and not built yet.
#include "base/options.h"
#include "clients/cli/commands.h"
#include "clients/cli/terminal.h"

#define PENDING(name)                                                   \
	__attribute__((weak)) int command_##name(int argc, char **argv) \
	{                                                               \
		(void)argc;                                             \
		complain("%s is not built yet", *argv);                 \
		return EXIT_FAILED;                                     \
	}

PENDING(search)
PENDING(top)
PENDING(group)
PENDING(compare)
PENDING(export)
PENDING(reprocess)
PENDING(delete)
PENDING(jobs)
PENDING(history)
PENDING(webhook)
