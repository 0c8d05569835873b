// Looks at this process's memory without risking a fault, a descriptor or the need for a
// permission. Async-signal-safe; may change errno. No state.
#pragma once

#include "base/bytes.h"

// Whether the word at the address can be read.
bool own_memory_is_readable(uintptr_t address);
// Whether it can be written, which destroys what was there.
bool own_memory_try_writing(uintptr_t address);

// For a struct capture_memory. It can fault after all if another thread unmaps the range meanwhile.
size_t own_memory_read(void *unused, uint64_t address, void *into, size_t size);

// Maps addresses that allow no access yet, and that an earlier mlockall does not lock. Or NULL.
void *own_memory_set_aside(size_t size);
