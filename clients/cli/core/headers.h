// A core's ELF header and table of segments, read without seeking. No state.
#pragma once

#include "clients/capture/cpu.h"
#include "clients/cli/core/source.h"
#include "unwind/objects/object.h"

// From a source that is yet unread. The object has no `file` and no sections, and lives in the
// arena.
bool headers_read(struct source *source, struct arena *arena, struct object *object,
		  const struct capture_cpu **cpu, struct error *err);

bool headers_refuse_cpu(const struct arch *arch, struct error *err);
