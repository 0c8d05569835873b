// Describes an ELF core for the minidump writer. For the main thread only.
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "clients/capture/minidump.h"

// `process` is complete but for its annotations. Its report id is made from the core, so that a
// second conversion is a resend: leave it as it is.
struct core_dump {
	struct capture_process process;
	const char *program;	  // the executable's name; may be empty, and holds any bytes
	struct warnings warnings; // such as that the core is cut short
	struct core_reading *reading;
};

// Borrows the descriptor, which may be a pipe, and whose contents may be compressed. Memory and
// disk use are bounded whatever their size. Call core_dump_deinit afterwards, even if this fails.
bool core_dump_init(struct core_dump *dump, int fd, struct error *err);
void core_dump_deinit(struct core_dump *dump);
