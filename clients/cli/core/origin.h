// Whether a core was made on this machine. It does not say, so that has to be shown. No state.
#pragma once

#include "clients/capture/minidump.h"
#include "unwind/snapshot/core_stages.h"

// While the kernel is piping a core to its handler, the process is still in /proc. If so, this
// fills in what only /proc knows: that it ran here, its uptime and its threads' names.
void origin_ask_proc(struct capture_process *process, struct capture_thread *threads);

// Whether it had this very kernel's vDSO, and each of its modules lies here as it was loaded.
bool origin_looks_local(const struct core *core);
