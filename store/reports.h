// What processing a crash leaves in the catalog, and how it is known to be out of date. Every
// function runs in its caller's transaction.
//
// A report is saved with the answers that it was made from. When symbols change, a sweep queues the
// reports that hold another answer. A report that is still being made escapes the sweep, so its
// answers are checked again as it is saved. Between them, the two miss nothing.
#pragma once

#include "store/catalog/db.h"

struct lookup {
	struct bytes key;
	int64_t answer; // as in `struct answer`
};

struct report {
	struct bytes packed;
	const char *signature;
	const char *product, *version, *install_id, *report_id; // each may be NULL
	struct bytes annotation_keys;				// see store/string_pack.h
	struct bytes traits, annotations; // the same: key, value, key, value...
	int64_t crashed_at;
	bool is_damaged; // the snapshot, that is
};

// Drops the lookups of any earlier report; save the new ones after it.
void report_save(struct db *db, int64_t crash, const struct report *report);
// A crash that has a report keeps it, and its lookups; this then returns false. Of `labels` it
// takes any product, version and install_id.
bool report_save_failure(struct db *db, int64_t crash, const char *reason,
			 const struct report *labels);

bool lookups_are_current(struct db *db, const struct lookup *lookups, size_t count);
// The same test as the next function's, but it changes nothing.
bool lookups_have_losses(struct db *db, int64_t crash, const struct lookup *lookups, size_t count);
// Whether the crash has a report that was made with a module which these lookups lacked, because it
// has been deleted or lost since. That report is to be kept; it is redone if the module comes back.
bool lookups_note_losses(struct db *db, int64_t crash, const struct lookup *lookups, size_t count);
// The debug ids of such modules, or else what they were sought by, as a pack.
struct bytes lookups_lost(struct db *db, int64_t crash, struct arena *arena);
void lookups_save(struct db *db, int64_t crash, const struct lookup *lookups, size_t count);

// Queues some of the reports that a change to the module has outdated. Returns whether any remain.
bool reports_sweep(struct db *db, int64_t module);
// Queues some crashes that have their dumps, failed or not, from this number down. Returns where to
// go on from, or 0.
int64_t reports_redo_from(struct db *db, int64_t crash);
