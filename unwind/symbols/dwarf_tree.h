// One pass over a unit's tree of entries. A tree belongs to one thread.
#pragma once

#include "unwind/symbols/dwarf_die.h"

// A namespace, type or function with children, which lends its name to them.
struct scope {
	uint64_t start, end; // offsets in .debug_info
	uint32_t parent;     // its index plus one, or 0
};

typedef VECTOR(struct scope) scope_list;

// What a visitor returns for code that was discarded, to skip the inlined calls within.
#define CONTEXT_DEAD UINT32_MAX

// Sees a function or inlined call that has code. `context` is what it returned for the nearest such
// entry around this one, or CONTEXT_DEAD if there is none.
typedef uint32_t code_visitor(void *visitor, const struct die *die, uint64_t offset,
			      uint32_t context);

// Lists the unit's scopes in order of offset; `visit` may be NULL. Returns false at damage.
bool dwarf_tree_scan(const struct dwarf_unit *unit, scope_list *scopes, code_visitor *visit,
		     void *visitor);

// The offset of the innermost scope around an entry, or 0.
uint64_t scope_around(const scope_list *scopes, uint64_t offset);
