// A spool is a folder of dumps that wait to be sent. Each `*.dmp` in it is whole, synced and
// self-contained, and their names sort oldest first whatever the clock does.
//
// A full spool, or a full disk, keeps its first dump and its newest. The dump that takes the
// place of others says how many in its annotation `spool_dropped`, so the sum over the dumps that
// arrive is the number that were lost. A dump too large for the disk or for `max_bytes` is first
// cut short, and has the annotation `spool_cut`. If it cannot be made to fit, nothing is dropped.
//
// Any number of processes may write while others send and delete. Neither the oldest dump nor one
// under a flock is ever dropped: a sender that starts from the oldest, or locks what it sends,
// cannot have a dump both delivered and counted as lost.
//
// Async-signal-safe, with no state but the folder. Everything is borrowed for the call.
#pragma once

#include "clients/capture/minidump.h"

#define SPOOL_DEFAULT_MAX_COUNT 32
#define SPOOL_DEFAULT_MAX_BYTES (64 * MIB)
#define SPOOL_NAME_SIZE 48

struct spool {
	const char *folder; // made if it is missing, with its parents
	// Zero means the default. The first dump and the newest are kept even beyond these.
	uint64_t max_count, max_bytes;
};

// Gives the dump's name within the folder, or fails with errno set. It may go over the process
// more than once, and waits two seconds at most for other writers.
bool spool_write(const struct spool *spool, const struct capture_process *process,
		 char name[SPOOL_NAME_SIZE]);
