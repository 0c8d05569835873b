// The lists in which a process registers its generated code.
//
// Their heads are found by their shape, and not by name: libunwind does not export its own, nor
// does Mono, and a crashing process has no debug files to ask.
#pragma once

#include "unwind/probe/probe.h"

#define MAX_JIT_LISTS 16
#define MAX_JIT_ENTRIES 262144	   // of one list
#define JIT_HEAD_SIZE 24	   // at most
#define JIT_SEARCH_REACH (8 * MIB) // from each end of a stretch of a module's data

enum jit_interface {
	JIT_GDB,
	JIT_LIBUNWIND,
	JIT_INTERFACE_COUNT,
};

// Why a list was not followed to its end.
enum jit_list_fault {
	JIT_LIST_SOUND,
	JIT_LIST_BROKEN,
	JIT_LIST_CYCLIC,
	JIT_LIST_TOO_LONG,
	JIT_LIST_FAULT_COUNT,
};

struct jit_list {
	enum jit_interface interface;
	enum jit_list_fault fault;
	uint64_t next, milestone;
	uint32_t count;
};

struct whereabouts {
	uint64_t code_end; // of the executable memory there: 0 if it is none, and the highest if
			   // unknown
	bool is_in_module;
};

struct jit_search {
	const struct probe *probe;
	struct whereabouts (*locate)(const void *probe_context, uint64_t address);
	uint64_t allowance; // of likely heads, each of which has to be looked into
};

// Finds the next head that starts in `*data`, which is some of a module's, and steps over it.
bool jit_list_find(struct jit_search *search, struct memory_range *data, struct jit_list *list);

// Gives the address of each entry, the newest first. In a cycle, some come more than once.
bool jit_list_next(const struct probe *probe, struct jit_list *list, uint64_t *entry);
