// Takes one symbol file into the store. It is indexed first, with whatever else its module has, and
// kept only if that works: so a file that is held is usable, and a bad one spoils nothing. For a
// lane's threads.
#pragma once

#include "store/blobs/spool.h"
#include "store/jobs/worker.h"
#include "store/symbol_list.h"

struct admission {
	// Set by the caller, and borrowed.
	struct worker *worker;
	struct arena *arena; // for the results
	const char *name;    // valid UTF-8
	struct label label;
	const char *upstream; // may be NULL
	struct spool *spool;  // finished, and on disk

	struct symbol_file file;
	struct digest sha1;
	struct description description;
	bool was_held;
};

// These try again after a lost worker, and so end as done, refused or in trouble.

// First this, so that the caller may see what the file is; then admit.
enum outcome admission_identify(struct admission *admission, struct error *err);
enum outcome admit(struct admission *admission, struct error *err);
// In place of both, for a file that is held: gives it the name and the label, and needs no spool.
// ERR_NOT_FOUND means that the file has to be sent after all.
enum outcome admit_held(struct admission *admission, const char *sha256, struct error *err);
