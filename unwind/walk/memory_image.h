// Makes an ELF file of a module that a snapshot holds in its memory. No state.
#pragma once

#include "base/buffer.h"
#include "unwind/snapshot/snapshot.h"

enum image_kind {
	IMAGE_NONE,
	IMAGE_WHOLE,   // it was mapped as one whole file, as the vDSO is
	IMAGE_REBUILT, // from the loaded segments, so it has tables but only the exported names
};

// Fills the empty buffer, which the caller releases either way. The same file gives the same bytes
// wherever it was loaded. What is copied is taken from `*allowance`, and never exceeds it.
enum image_kind image_from_memory(const struct memory *memory, const struct module *module,
				  uint64_t *allowance, struct buffer *file);
