// The worker's side: the only place where the server's program parses a snapshot or a symbol file.
// It runs in a sandbox, and sees only the descriptors that the server hands it.
#pragma once

// The roles, each of which is followed on the command line by a limit on memory.
#define WORKER_ARGUMENT "--worker"
#define UNPACKER_ARGUMENT "--unpacker"	 // a worker that can open packages
#define CONVERTER_ARGUMENT "--converter" // then seconds, and the dump_syms that it becomes

#define WORKER_CHANNEL_FD 3
#define WORKER_SCRATCH_FD 4 // a nameless file, so that a snapshot inflates to disk
#define WORKER_WINDOW_FD 5

// Returns only if the command line names no role. A worker serves until its channel closes.
void worker_main(int argc, char **argv);
// Warns of whatever this machine cannot keep a worker from.
void worker_log_containment(void);
