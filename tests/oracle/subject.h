// Unspool, as the oracle drives it: an index for each of the guest's modules, and whole snapshots
// through unspool_process. It borrows the guest, and owns the rest.
#pragma once

#include "base/options.h"
#include "tests/oracle/guest.h"
#include "unwind/include/engine.h"

struct built_index {
	struct buffer bytes;
	struct index *index;
};

struct indexed_image {
	struct built_index walked;
	struct built_index tables; // without the rules that Unspool works out for itself
};

struct subject {
	const struct guest *guest;
	const char *only_source;
	struct unspool *processor;
	struct indexed_image *images; // one for each of the guest's
	struct buffer report;
};

struct frame {
	uint64_t pc, sp;
	bool has_sp;
	bool interrupted; // known only of a true frame
	char unwound_by[16];
};

struct stack {
	VECTOR(struct frame) frames; // innermost first
	char stop_reason[24];
};

// Each of `symbol_files` joins the module with its build id. `only_source` names the one kind of
// table to use, as `unwound_by` does, or is NULL for every kind.
void subject_init(struct subject *subject, const struct guest *guest,
		  const string_list *symbol_files, const char *only_source);
void subject_deinit(struct subject *subject);

// Replaces the contents of `stack`.
void subject_walk(struct subject *subject, struct bytes snapshot, struct stack *stack);

// The kind of table that describes an address, and its function; NULL for none.
const char *subject_table_at(const struct subject *subject, uint64_t address);
const char *subject_function_at(const struct subject *subject, uint64_t address,
				struct arena *arena);
