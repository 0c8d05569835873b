// The server's record of the answers about symbols that one worker keeps, so that it need not ask
// again for the next crash. It belongs to the worker's thread.
//
// An answer that may be kept has a number. The worker lists those that it uses in the window, and
// the server then learns what the report was made from, and checks that the indexes are untouched.
// All are forgotten at once: when the catalog's edition ends, or there is no room for more.
#pragma once

#include "base/vector.h"
#include "store/jobs/window.h"
#include "store/reports.h"
#include "store/store.h"
#include "store/symbols.h"

typedef VECTOR(struct lookup) lookup_list;

struct answers {
	struct edition edition; // of the catalog, from before any of them was read
	VECTOR(struct kept_answer) kept;
	size_t old_count; // of those from before this crash
	struct arena arena;
};

void answers_forget(struct answers *answers);
// Before a crash. Returns whether the worker may go on with what it has kept.
bool answers_begin(struct answers *answers, struct catalog *catalog, struct window *window);
// Takes a descriptor for each candidate. Returns the answer's number, from 1; or 0, if the worker
// must not keep it.
size_t answers_keep(struct answers *answers, struct bytes key, const struct answer *answer,
		    const int *fds);
// After a crash, however that ended: adds the answers that the worker recalled, with their keys in
// the arena. Returns false if an index of theirs has been changed or removed, or for want of
// memory. A look at an index that is later than `since`, and has only just been taken, is not taken
// again. With NEVER, the indexes that it asked for in this crash are looked at too.
bool answers_collect(struct answers *answers, const struct store *store,
		     const struct window *window, int64_t since, struct arena *arena,
		     lookup_list *lookups);
