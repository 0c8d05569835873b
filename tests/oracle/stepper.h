// Runs a guest one instruction at a time, through ptrace or through qemu's gdb stub.
//
// One thread is followed at a time: a new thread from its start to its end, and then its parent
// again. So a guest's thread must not wait for its parent, nor start a thread of its own.
#pragma once

#include "tests/oracle/guest.h"

enum event {
	EVENT_STEPPED,
	EVENT_HANDLER, // at the first instruction of a signal handler
	EVENT_CLONED,  // still in the parent: the thread that it started has come and gone
	EVENT_CHILD,   // in a new thread
	EVENT_PARENT,  // back in the parent, which may have run on to one of the `returns`
	EVENT_EXITED,  // with status 0; any other is fatal
};

typedef VECTOR(uint64_t) address_list;

struct stepper {
	struct guest *guest;
	struct context context; // of the followed thread, where it last stopped

	// `returns` lists every address that a call or a signal, in any thread, has yet to return
	// to.
	enum event (*step)(struct stepper *stepper, const address_list *returns);
	// Runs at full speed to an address other than the present one.
	void (*run_to)(struct stepper *stepper, uint64_t address);
	void (*destroy)(struct stepper *stepper);
};

// These start the guest with no environment and no output, stopped at its loader's first
// instruction. It dies with the oracle. `command` ends with NULL.
struct stepper *ptrace_stepper_create(struct guest *guest, char **command);
// All of the guest's signals must go to its function `on_signal`.
struct stepper *qemu_stepper_create(struct guest *guest, char **command, const char *qemu,
				    const char *sysroot);

static inline uint64_t stepper_pc(const struct stepper *stepper)
{
	return stepper->context.word[stepper->guest->cpu->pc];
}

static inline uint64_t stepper_sp(const struct stepper *stepper)
{
	return stepper->context.word[stepper->guest->cpu->sp];
}
