// A core's threads, with their registers as Linux laid them out. No state.
#pragma once

#include "clients/capture/minidump.h"
#include "unwind/snapshot/core_stages.h"

// One for each of the snapshot's threads, in its arena; or NULL. `core` must have read the notes.
struct capture_thread *threads_read(const struct core *core, const struct capture_cpu *cpu,
				    struct bytes notes);
