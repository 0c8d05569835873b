// Tells the entries of .eh_frame from other data, for a file that does not say where they lie.
// Private to the CFI reader. No state.
#pragma once

#include "unwind/tables/cfi_entry.h"

// Whether what lies at `offset` is a CIE such as a toolchain would write.
bool cfi_is_likely_cie(const struct table_bytes *bytes, enum rule_source source, uint64_t offset,
		       unsigned word_size);

// Finds the first FDE at or after `*offset`, and moves that to its start. Takes time in proportion
// to the distance covered.
bool cfi_search_fde(const struct table_bytes *bytes, unsigned word_size, size_t *offset,
		    struct cfi_entry *fde);
