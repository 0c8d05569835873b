// DWARF call frame information: .eh_frame and .debug_frame.
#pragma once

#include "unwind/tables/rule_table.h"

// Adds every row to the table. A damaged entry is passed over with a warning.
void cfi_compile(struct rule_table *table, const struct table_bytes *section,
		 enum rule_source source);

// Where an .eh_frame_hdr says that .eh_frame starts.
bool cfi_locate_eh_frame(const struct table_bytes *header, unsigned word_size, uint64_t *address);
