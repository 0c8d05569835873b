// Where a description of generated code is compiled into an index. There is one way in for each
// kind of description. Private to this folder.
#pragma once

#include "unwind/index/generated.h"
#include "unwind/jit/jit.h"
#include "unwind/probe/dyn_entry.h"
#include "unwind/probe/gdb_entry.h"

// It serves one piece of code.
struct workshop {
	struct jit *jit;
	const struct probe *probe;
	struct arena scratch;
	struct warnings warnings;

	uint64_t base; // where the index's offset 0 lies in the process
	struct rule_table table;
	elf_symbol_list symbols;
	struct source_map lines;
	struct buffer index;
};

void workshop_deinit(struct workshop *w);

// Takes from what one crash may spend on compiling, which is counted in bytes read.
bool workshop_spend(struct workshop *w, uint64_t cost);

// Says where the code lies. Its description has it `bias` lower.
void workshop_place(struct workshop *w, struct address_range code, uint64_t bias);
// For code that is one function. The name may be empty, and may be a perf map's.
void workshop_name(struct workshop *w, struct bytes name);
// Traces that function if it has no rules, and builds the index. The instructions are sought in
// the snapshot's memory first.
void workshop_finish(struct workshop *w, struct bytes instructions);

// These leave the index empty if nothing comes of it.

void compile_image(struct workshop *w, const struct gdb_entry *entry);
// `function` is as the file has it, and `code` is where it lies now.
void compile_perf_function(struct workshop *w, const struct perf_function *function,
			   struct address_range code, bool is_from_v8);

// These only add rules.

void compile_dyn_function(struct workshop *w, const struct dyn_entry *entry,
			  const struct dyn_function *function);
void compile_regions(struct workshop *w, const struct dyn_entry *entry);
