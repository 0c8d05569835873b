// Writes a walked snapshot as JSON, following rust-minidump's schema. No state.
#pragma once

#include "unwind/report/findings.h"

// Writes members into the open object, and keeps within UNSPOOL_MAX_REPORT_SIZE by cutting, with a
// warning, and the crashing thread last.
void report_write(struct json_writer *w, const struct snapshot *snapshot,
		  const struct stack *stacks, struct annotation_set annotations,
		  const struct metadata *metadata, const struct findings *findings,
		  int64_t crashed_at);

// The members that a frame gets from the symbol at a module offset.
void report_write_symbol(struct json_writer *w, const struct symbol *symbol, uint64_t offset,
			 unsigned digits);
