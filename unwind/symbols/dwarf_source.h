// Reads every compilation unit into a source map, several at once.
#pragma once

#include "unwind/symbols/dwarf.h"
#include "unwind/symbols/source_map.h"

// `maps` is zeroed and has a place for each unit. They borrow from the DWARF and from each
// other, so release them first, and together.
void dwarf_read_sources(struct dwarf *dwarf, unsigned threads, struct source_map *maps);
