// What /proc/self/task tells about a thread of this process. Async-signal-safe. No state.
#pragma once

#include "base/bytes.h"

// Whether the caller is the only thread, as far as /proc tells.
bool task_is_alone(void);
// Whether it is running, or in a wait that no signal interrupts.
bool task_is_busy(uint32_t id);
void task_name(uint32_t id, char name[16]);
// Fails unless the thread is asleep in the kernel.
bool task_whereabouts(uint32_t id, uintptr_t *sp, uintptr_t *pc);
