// Pointers in a position-independent file's data. GNU ld writes them in place as well, but lld
// leaves them to the dynamic linker. No state.
#pragma once

#include "unwind/objects/object.h"

// The section as it would be if the file were loaded where it was linked, but for pointers to
// imported symbols. It lives in the arena, and is empty if that is out of memory.
struct bytes section_relocated(const struct object *object, const struct section *section,
			       struct arena *arena);
