// .gopclntab, the table that Go's runtime prints tracebacks from, as Go has written it since 1.18.
// It outlasts stripping. A table borrows the file's bytes. No state.
#pragma once

#include "base/vector.h"
#include "unwind/objects/object.h"

// Functions share their lists of steps, so reading those is paid for.
#define GO_BUDGET_PER_BYTE 8

struct go_table {
	bool big_endian;
	bool is_old;	  // from Go 1.18 or 1.19
	unsigned quantum; // steps through the code count in this many bytes
	uint64_t text;	  // where functions' offsets count from
	uint64_t function_count, size;
	struct bytes names, unit_files, paths, steps, functions, function_data;
};

bool has_go_code(const struct object *object);

// Any want of memory shows in `scratch`, which the table does not borrow.
bool go_table_find(struct go_table *table, const struct object *object, struct arena *scratch);
// The same among a module's files, of which one may be a damaged copy of another.
bool go_table_find_soundest(struct go_table *table, const struct object *objects, size_t count,
			    struct arena *scratch);

struct go_function {
	uint64_t start, end;		    // the end is the next one's start
	uint32_t name, unit;		    // in `names` and `unit_files`
	uint32_t frame_sizes, files, lines; // lists of steps
	bool is_outermost;
	struct bytes more_lists, data; // offsets of 32 bits, in `steps` and `function_data`
};

// Returns false at damage.
bool go_function_read(const struct go_table *table, uint64_t number, struct go_function *function);

// A value that holds up to an offset in a function.
struct go_run {
	uint32_t end;
	int32_t value;
};

typedef VECTOR(struct go_run) go_run_list;

// Replaces the runs with those of a list of steps. Returns false at damage, or when the budget is
// gone.
bool go_runs_read(const struct go_table *table, uint32_t list, uint32_t code_size, int64_t *budget,
		  go_run_list *runs);
