// A new crash on its way from its commit to a runner. Its job was leased as it was queued, and it
// brings along the bytes that arrived, so nothing is claimed, read back or unpacked. The job is in
// the catalog all the same, so a handover may be lost. It belongs to one thread at a time.
#pragma once

#include "store/catalog/queue.h"
#include "store/filing.h"
#include "store/originals.h"

struct handover {
	struct job job;
	bool has_original; // or else that has to be read from the store
	struct original original;
	size_t size; // of the original

	struct arena arena;
	STAILQ_ENTRY(handover) link;
};

// For a filing that has been committed. If its files are all in memory and take no more than
// `room`, this empties their spools. NULL if there is no memory.
struct handover *handover_create(struct filing *filing, size_t room);
void handover_destroy(struct handover *handover);
