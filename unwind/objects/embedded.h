// MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, with the symbols, and often the
// .debug_frame, that stripping took from the file around it. Safe from any thread.
#pragma once

#include "unwind/objects/object.h"

bool has_embedded_object(const struct object *outer);

// The embedded file's bytes live in the arena.
bool embedded_object_read(struct object *embedded, const struct object *outer, struct arena *arena,
			  struct error *err);
