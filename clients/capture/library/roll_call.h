// Stops every thread of this process for good, and learns its name and registers. For signal
// handlers, with every signal blocked.
#pragma once

#include "clients/capture/library/signal_event.h"
#include "clients/capture/minidump.h"

struct roll {
	const struct capture_thread *threads; // last as long as the process
	size_t count;
	size_t culprit; // an index
	struct signal_event cause;
};

// A roll of the caller alone, kept in `self`. It stops nobody and touches nothing shared.
struct roll roll_of_one(struct signal_event event, struct capture_thread *self);

// Once in a process's life. The caller is the culprit, unless its signal only echoes another's.
struct roll roll_call_take(struct signal_event event, struct capture_thread *self);

// For a thread that has crashed while another takes the roll.
_Noreturn void roll_call_answer(struct signal_event event);
