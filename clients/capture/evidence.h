// The memory, apart from its stacks, that says why a process aborted: an assertion's message, an
// exception or a panic's message. No state.
#pragma once

#include "clients/capture/modules.h"

#define EVIDENCE_MAX_RANGES 32

// Holds what the searches look at. Only as much as they use is ever touched.
struct evidence_room {
	size_t used;
	uint8_t bytes[MIB];
};

void evidence_want(struct memory_list *list, const struct address_space *space,
		   const struct module_list *modules, const struct capture_registers *registers,
		   struct evidence_room *room);
