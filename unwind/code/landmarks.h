// The few places in a module where a walk must do something that no rule says.
#pragma once

#include "unwind/code/code.h"
#include "unwind/tables/rule_table.h"

enum landmark_kind {
	LANDMARK_TRAMPOLINE,
	// The rest are where stacks begin. Tables often fail to say so, and a return address of
	// zero is by itself as likely a smashed stack.
	LANDMARK_OUTERMOST,
	LANDMARK_ENTRY,	       // outermost if the module is the program
	LANDMARK_THREAD_START, // outermost once it has made a call, unless a table knows better
	LANDMARK_MAY_BE_FIRST, // outermost if its return address is zero
};

// Stored in the index as it is.
struct landmark {
	uint32_t start, end; // offsets from the module's base
	uint16_t kind;
	uint16_t trampoline; // which of the descriptor's
};

#define UNSEEN_TRAMPOLINE UINT16_MAX // known only by its name

typedef VECTOR(struct landmark) landmark_list;

// Lists them sorted and disjoint. The table must hold no derived rules yet. Here alone, the
// code may have no object.
void code_find_landmarks(const struct module_code *code, const call_list *calls,
			 const struct rule_table *table, landmark_list *landmarks);
