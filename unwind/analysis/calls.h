// The crashing thread as a list of calls: inlines expanded, names made plain and rules applied. It
// lives in the snapshot's arena.
#pragma once

#include "unwind/analysis/rules.h"
#include "unwind/walk/walk.h"

// One for each distinct plain name in a module. Every nameless address has its own.
struct callee {
	const char *name;			   // valid UTF-8; NULL if it has none
	const struct grouping_rule *rule;	   // may be NULL
	const struct grouping_rule *function_rule; // the same, by its name alone
	size_t call_count;
};

struct call {
	struct callee *callee;
	const struct frame *frame;
	bool is_first;		// of its callee
	bool is_trace;		// so `frame` is none of the stack's: see traces.h
	uintptr_t function_key; // see `struct place`
};

struct calls {
	const struct stack *stack; // the crashing thread's, or else the first one's
	struct call *items;	   // innermost first
	size_t count;
};

static inline enum action call_action(const struct call *call)
{
	return call->callee->rule ? call->callee->rule->action : ACTION_KEEP;
}

// Whether it has a name, or else a place, that is the same in every run.
static inline bool call_is_known(const struct call *call)
{
	const struct module *module = call->frame->module;
	return module && (!module->is_generated || call->callee->name);
}

// Whether the rules let it name a bug.
static inline bool call_is_suspect(const struct call *call)
{
	return call_is_known(call) && call_action(call) <= ACTION_PREFIX;
}

// `module` may be NULL.
bool module_is_libstdcxx(const struct module *module);

// dump_syms makes up names for code that has none: <unknown in app>, <.plt ELF section in app>.
bool function_name_is_real(struct bytes name);

struct calls calls_of(const struct snapshot *snapshot, const struct stack *stacks,
		      const struct grouping_rules *rules);
