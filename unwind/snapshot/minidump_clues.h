// A stream of Unspool's own, in a minidump that was made from a core. It holds what the core said
// and a minidump has no place for, so that both are walked alike: how to know a module that has no
// id, and whether the signal's code and address are real. No state.
#pragma once

#include "base/buffer.h"
#include "unwind/snapshot/snapshot.h"

#define MINIDUMP_CLUES_STREAM 0x556e0001 // "Un"

void minidump_clues_write(const struct snapshot *snapshot, struct buffer *out);
// After the exception and the modules.
void minidump_clues_read(struct snapshot *snapshot, struct cursor stream);
