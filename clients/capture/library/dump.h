// Describes a stopped process to the writer, puts the dump in the spool, and starts the sender.
#pragma once

#include "clients/capture/library/roll_call.h"

struct crash {
	uint32_t pid;
	struct roll roll;
};

// Remembers which file standard error is, to complain to if it still is at a crash.
void dump_prepare(void);

// Async-signal-safe. It runs in the crashed process, or in one with the same memory.
void dump_write(const struct crash *crash);
