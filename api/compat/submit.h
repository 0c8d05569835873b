// POST /submit, as Crashpad, Breakpad, Electron and Firefox speak it. They seldom send a crash
// twice, so it keeps whatever it is given, and waits for nothing but the disk.
#pragma once

#include "api/route.h"

void prepare_submit(struct call *call);
void post_submit(struct call *call);
