// The instructions inside a CIE and an FDE, run into rows. Private to the CFI reader.
#pragma once

#include "unwind/tables/cfi_entry.h"

typedef VECTOR(struct draft_rule) rule_stack;

// Adds the function's rows, and returns false for damage. `remembered` is scratch space, which the
// caller keeps from one function to the next.
bool cfi_run(const struct cfi_section *section, const struct cie *cie, const struct fde *fde,
	     rule_stack *remembered);
