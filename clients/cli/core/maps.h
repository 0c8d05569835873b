// What /proc/PID/maps would have said of a core's process, less devices and inodes. No state.
#pragma once

#include "base/buffer.h"
#include "unwind/snapshot/core_stages.h"

// Until `core` has read the notes, no mapping has a name.
void maps_write(const struct core *core, struct buffer *out);
