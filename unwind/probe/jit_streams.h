// The streams that our minidumps add for generated code. Each holds only what describes an address
// that some thread's registers or stack point to.
#pragma once

#include "base/bytes.h"

// A function with no table is traced if it is no larger than this, so a dump holds its code.
#define MAX_TRACED_FUNCTION_SIZE (64 * KIB)

enum {
	// Entries of the process's lists, whose memory is in the dump: for each, the newest first,
	// a u64 address, a u32 enum jit_interface and a u32 enum jit_list_fault. The address is 0
	// in one that only tells of a fault.
	MD_JIT_ENTRIES = 0x556e0002, // "Un"; the first is for the clues that a core gave
	MD_PERF_MAP,		     // lines of perf-PID.map
	MD_JITDUMP,		     // the header and records of jit-PID.dump
};
