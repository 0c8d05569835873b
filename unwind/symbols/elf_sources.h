// What a module's ELF files say of its source: functions, lines and inlined calls. The result
// borrows the files' bytes, and belongs to one thread.
#pragma once

#include "unwind/symbols/dwarf_module.h"
#include "unwind/symbols/source_map.h"

struct elf_sources {
	struct source_map *maps;
	size_t map_count;
	struct dwarf_module dwarf;
};

// Damage gives warnings. Returns false only for want of memory. Release it either way.
bool elf_sources_read(struct elf_sources *sources, const struct module_objects *module,
		      struct code_range code, unsigned threads, struct warnings *warnings);
void elf_sources_deinit(struct elf_sources *sources);
