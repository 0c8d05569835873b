// A request's symbol file or package, on its way into the store.
#pragma once

#include "base/vector.h"
#include "store/blobs/spool.h"
#include "store/jobs/lanes.h"
#include "store/symbol_list.h"

// What became of one symbol file.
struct upload_result {
	const char *path;    // within the package; NULL if the file came as it is
	const char *refusal; // or else the rest is set
	enum error_code refusal_code;
	bool was_held;
	struct listed_file listed; // as it is once the whole upload is in
};

struct symbol_upload {
	// Borrowed until it completes.
	const char *name; // valid UTF-8
	struct label label;
	struct arena *arena; // for the results
	// Finished, and on disk. With none, the file is taken to be held, under this SHA-256 or as
	// what was converted from it, and if it is not the upload fails with ERR_NOT_FOUND.
	struct spool *spool;
	const char *sha256;

	// It succeeds if any file is usable.
	VECTOR(struct upload_result) results;
	struct task task;
};

void symbol_upload_start(struct store *store, struct symbol_upload *upload,
			 struct completion *completion);
// The same, for a thread that is a lane's already. After OUTCOME_LOST it may be run again.
enum outcome symbol_upload_run(struct worker *worker, struct symbol_upload *upload,
			       struct error *err);
void symbol_upload_deinit(struct symbol_upload *upload);
