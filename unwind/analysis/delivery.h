// Where the delivery of a crash ends and the program's own calls begin. No state.
#pragma once

#include "unwind/analysis/calls.h"

struct delivery {
	size_t handler_end;   // the calls before this one ran in a handler that passed a signal on
	size_t machinery_end; // those before this one only delivered the crash
	size_t culprit;	      // the first after those that is no helper; or the count of calls
	enum cause cause;     // as the outermost machinery with a diagnosis has it
	enum cause helpers_cause; // the same, of the helpers before the culprit
};

struct delivery delivery_of(const struct snapshot *snapshot, const struct calls *calls);
