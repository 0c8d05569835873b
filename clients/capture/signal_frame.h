// Finds the frames that the kernel pushes to call signal handlers, without unwind tables: by
// their marks, in the memory above a stack pointer. No state.
#pragma once

#include "clients/capture/address_space.h"

// What the kernel saved when it called a signal handler.
struct interruption {
	uint64_t pc, sp;
};

struct signal_frame {
	uint64_t address;
	struct interruption interrupted;
	bool names_stack;	      // some 32-bit frames do not say what the alternate stack was
	struct range alternate_stack; // as it was registered at the time; may be empty
};

// Finds the lowest frame in the first megabyte of the range. It may be the remains of a handler
// that has returned. For the next one, search again from just above its address.
bool signal_frame_find(const struct capture_cpu *cpu, const struct capture_memory *memory,
		       struct range range, struct signal_frame *frame);
