// What a system adds to its CPU's conventions. Like a CPU, it is constant data, which the walker
// consults in place of a name.
#pragma once

#include "unwind/snapshot/snapshot.h"

struct platform {
	enum system system;
	const struct arch *arch; // NULL for any

	bool has_linux_signals; // with the trampolines and frames that the CPU's descriptor lists
	uint8_t address_bits;	// the fewest that a process has, below any authentication code
	// The libraries where threads begin, whose first frame returns to zero; ends with NULL.
	const char *const *first_modules;

	// Every function that calls has a record at the very top of its frame, and the first is
	// entered with a frame pointer of zero.
	bool keeps_frame_records;
	// Most code uses the frame register as any other, so a record is likelier an outer frame's.
	bool seldom_keeps_records;
	// A function has rules unless it leaves the stack and the return address alone.
	bool only_leaves_lack_rules;
	// If not 0, the stack is aligned to this at a call, and a scan that finds nothing better
	// may take an address in code that it cannot see: the system's own libraries have no other
	// way.
	uint8_t blind_scan_alignment;
};

const struct platform *platform_of(const struct snapshot *snapshot);

bool platform_starts_threads_in(const struct platform *platform, const struct module *module);
