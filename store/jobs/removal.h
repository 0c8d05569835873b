// Deletes symbol files, with their originals and what was built from them. Safe from any thread
// that may block.
#pragma once

#include "base/vector.h"
#include "store/symbol_list.h"

struct removal {
	VECTOR(struct listed_file) deleted; // as they were; the caller releases the list
	size_t kept;			    // files that lost a label, and have another
};

// A filter with a label takes that label off, and deletes only the files that have no other. It
// goes a few files at a time, so after a failure some may be gone.
bool symbols_delete(struct store *store, const struct symbol_filter *filter, struct arena *arena,
		    struct removal *removal, struct error *err);

// Deletes the module that has gone unused for longest, if that is since before `time`: see
// module_next_unused. Sets `has_more` if it is worth calling again.
bool symbols_expire_next(struct store *store, int64_t time, bool *has_more, struct error *err);
