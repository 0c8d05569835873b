// LLVM registers each object as it came from the compiler, but for the addresses of its sections.
// No state.
#pragma once

#include "unwind/objects/object.h"

// Does a linker's work on the symbols, the unwind tables and the debug information. `image` is the
// bytes that the object was read from, and a table that has no address is put at `spare_address`.
// Returns how many relocations it could not apply.
size_t object_relocate(struct object *object, uint8_t *image, uint64_t spare_address);
