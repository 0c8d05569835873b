// Opens the file, or the section, that a debugger wants of a build id. A worker chooses among the
// module's originals. A download belongs to one thread at a time.
#pragma once

#include "store/blobs/content.h"
#include "store/jobs/lanes.h"
#include "unwind/include/serving.h"

struct debug_download {
	const char *build_id;
	enum debug_part_kind kind;
	const char *section; // for that kind

	struct content file; // the whole original, for the caller to take
	const char *name;    // as it was uploaded
	uint64_t offset, size;

	struct arena arena;
	struct task task;
};

// Blocks only on the catalog. Completes with ERR_NOT_FOUND if nothing that is held will do.
void debug_download_start(struct store *store, struct debug_download *download,
			  struct completion *completion);
void debug_download_deinit(struct debug_download *download);
