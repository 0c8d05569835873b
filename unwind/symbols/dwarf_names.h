// Names functions from their entries. A namer belongs to one thread, and remembers the scopes of
// other units that it had to look into, as link-time optimisation calls for all the time.
#pragma once

#include "unwind/symbols/dwarf_tree.h"
#include "unwind/symbols/source_map.h"

struct namer {
	struct interner scanned;       // the addresses of those other units
	VECTOR(scope_list) scopes;     // in the same order
	const struct dwarf_unit *unit; // the unit being read, and its scopes: set by the caller
	const scope_list *unit_scopes;
};

void namer_deinit(struct namer *namer);

// The linkage name, still mangled; or else the plain name qualified by its scopes, in the map's
// arena; or else NULL. A reference that leads to no entry marks the map as damaged.
const char *namer_name(struct namer *namer, struct die_place place, struct source_map *map);

// The line that one of the unit's functions is declared at, or 0.
uint32_t declared_line(const struct dwarf_unit *unit, uint64_t offset);
