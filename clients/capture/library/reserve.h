// Addresses set aside, for a process that has run out of them to write its dump in. Any thread may
// call these. Async-signal-safe.
#pragma once

#include <stdbool.h>

void reserve_take(void);
// Returns whether there was one.
bool reserve_release(void);
