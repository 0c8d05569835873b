// The worker's side: the only place where the server's program parses a snapshot or a symbol file.
// It sees only the descriptors that the server hands it. Once set up it opens nothing, except to
// load libarchive and to run dump_syms.
#pragma once

// The command line is `unspoold --worker MEMORY_LIMIT`.
#define WORKER_ARGUMENT "--worker"
#define WORKER_CHANNEL_FD 3
#define WORKER_SCRATCH_FD \
	4 // a nameless file, so that a snapshot inflates to disk and not to memory
#define WORKER_WINDOW_FD 5

// Serves until the channel closes, then exits.
_Noreturn void worker_main(const char *memory_limit);
