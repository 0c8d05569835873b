// DWARF call frame information: .eh_frame and .debug_frame. No state.
#pragma once

#include "unwind/tables/rule_table.h"

// Adds every row to the table. A damaged entry is passed over with a warning.
void cfi_compile(struct rule_table *table, const struct table_bytes *section,
		 enum rule_source source);

// The same for the entries of .eh_frame, wherever they lie among a segment's other contents.
void cfi_compile_segment(struct rule_table *table, const struct table_bytes *segment);
// Whether that would find any. Both take linear time.
bool cfi_is_in_segment(const struct table_bytes *segment, unsigned word_size);

// The same for one function, whose two entries may lie anywhere.
void cfi_compile_function(struct rule_table *table, const struct table_bytes *cie,
			  const struct table_bytes *fde, enum rule_source source);

// Whether the bytes start as a section of that kind does.
bool cfi_starts_section(const struct table_bytes *bytes, enum rule_source source,
			unsigned word_size);

// Where an .eh_frame_hdr says that .eh_frame starts.
bool cfi_locate_eh_frame(const struct table_bytes *header, unsigned word_size, uint64_t *address);
