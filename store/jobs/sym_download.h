// Opens a module's Breakpad file: an original, if one says all that is known of the module, or else
// one that a worker writes from the index, and that is kept for as long as that index is. A
// download belongs to one thread at a time.
#pragma once

#include "store/blobs/content.h"
#include "store/jobs/lanes.h"

struct sym_download {
	int64_t module;

	struct content file; // for the caller to take
	struct task task;
};

// Blocks only on the catalog and the disk. Completes with ERR_NOT_FOUND if there can be no file.
void sym_download_start(struct store *store, struct sym_download *download,
			struct completion *completion);
void sym_download_deinit(struct sym_download *download);
