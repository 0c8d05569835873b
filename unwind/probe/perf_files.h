// The two files in which a JIT tells Linux's perf about its code: perf-PID.map and jit-PID.dump.
// Both only grow, so a later record outranks an earlier one, and a crash may cut the last short.
#pragma once

#include "unwind/probe/probe.h"

struct perf_function {
	struct address_range code;
	struct bytes name;
	struct bytes record; // as the file has it, with any that come before it and belong to it

	// The rest is a jitdump's.
	uint64_t number; // which a move refers to it by
	bool is_move;	 // so only the code, the number and the record are set
	struct bytes instructions, lines, unwinding;
};

// Takes the next line that names some code. Others are passed over, and counted.
bool perf_map_next(struct bytes *text, struct perf_function *function, size_t *bad_lines);

struct jitdump {
	struct bytes header;
	struct cursor records;
	unsigned machine;
	bool is_from_v8;
	bool is_damaged; // as opposed to cut short
};

// False if the file is no jitdump.
bool jitdump_open(struct jitdump *dump, struct bytes file);
bool jitdump_next(struct jitdump *dump, struct perf_function *function);

// Whether it is a jitdump, or has a line of a perf map.
bool is_perf_file(struct bytes file);
