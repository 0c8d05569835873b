// Takes a symbol file into the store. It is indexed first, with whatever else its module has, and
// kept only if that works: so a file that is held is usable, and a bad one spoils nothing.
#pragma once

#include "store/blobs/blobs.h"
#include "store/jobs/lanes.h"
#include "store/symbols.h"

struct symbol_upload {
	// Borrowed until it completes.
	const char *name;    // valid UTF-8
	struct spool *spool; // finished, and on disk
	struct arena *arena; // for the results

	struct symbol_file file;
	bool was_held;

	struct blob_key blob; // while it is loose
	struct task task;
};

void symbol_upload_start(struct store *store, struct symbol_upload *upload,
			 struct completion *completion);
// After completion. Removes a blob that was not kept, and may block.
void symbol_upload_deinit(struct store *store, struct symbol_upload *upload);
