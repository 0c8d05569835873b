// Describes a held, doomed process for the minidump writer. For the main thread only.
#pragma once

#include "base/buffer.h"
#include "clients/cli/supervisor/tracee.h"

// `process` points into the rest, so the struct must not move. Its report id and annotations are
// left for the caller to fill in.
struct postmortem {
	struct capture_process process;
	VECTOR(struct capture_thread) threads;
	struct buffer maps, auxv;
	int memory_fd;
};

// Call postmortem_deinit afterwards, even if this fails.
bool postmortem_init(struct postmortem *pm, const struct tracee *tracee,
		     const struct traced_thread *doomed, struct error *err);
void postmortem_deinit(struct postmortem *pm);
