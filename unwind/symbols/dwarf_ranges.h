// The code that an entry covers. Safe from any thread.
#pragma once

#include "unwind/symbols/dwarf_die.h"

// Appends the ranges in the order listed, each with `value` as both its value and its rank. Those
// of discarded code are left out. Returns false for a damaged list.
bool die_append_ranges(const struct dwarf_unit *unit, const struct die *die, uint32_t value,
		       span_list *spans);
