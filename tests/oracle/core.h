// Snapshots of a stopped thread, as the ELF core that Linux would write less the heap and data.
#pragma once

#include "tests/oracle/shadow.h"

// Replaces the contents of `out`. The shadow serves only to find the memory that a whole core would
// hold anyway: the stack that a signal left, and a trampoline that lies in no module.
void core_write(struct buffer *out, struct guest *guest, const struct context *context,
		const struct shadow *shadow);
