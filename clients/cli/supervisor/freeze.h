// Holds a stranger's process still for a moment, and leaves it as it was: running or stopped, with
// its signals pending, even if we are killed meanwhile. For the main thread only, in a process
// that has no children.
#pragma once

#include "base/error.h"
#include "clients/capture/minidump.h"

#include <sys/types.h>

// It runs on another thread, while the caller waits. The process is borrowed.
typedef void frozen_visitor(void *context, const struct capture_process *process);

// `id` is that of the process or of any thread in it, which is then the one to be shown first.
bool freeze_and_visit(pid_t id, frozen_visitor *visit, void *context, struct error *err);
