// Why the process ended, in words. Strings are static or live in the snapshot's arena.
#pragma once

#include "unwind/snapshot/snapshot.h"

// Such as "SIGSEGV / SEGV_MAPERR"; NULL if the snapshot does not say.
const char *crash_type(const struct snapshot *snapshot);
// The start of that: "SIGSEGV", "EXCEPTION_ACCESS_VIOLATION", "EXC_BAD_ACCESS"; or nothing.
struct bytes crash_signal(const struct snapshot *snapshot);

// Only a fault has an address. For a signal that was sent, the same field holds the sender's pid.
bool crash_has_address(const struct snapshot *snapshot);

// Whether a call such as abort() ended it, so that the innermost frames are not the culprits.
bool crash_was_raised(const struct snapshot *snapshot);
