// Addresses in a binary, as people type them. For the main thread only.
#pragma once

#include "base/options.h"
#include "unwind/index/index.h"

// Parses hex, with or without 0x, or exits as usage_fail does.
uint64_t address_parse(const struct usage *usage, const char *text);

// Addresses are the file's own, as nm and objdump print them. One below where the file loads can
// only be an offset into it, such as a report's module_offset, and is taken as that.
uint64_t address_to_offset(const struct index *index, uint64_t address);

void complain_of_damage(const struct index *index, const char *path);
