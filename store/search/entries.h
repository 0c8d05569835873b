// Keeps what search knows of a crash in step with its row. Every function runs in the transaction
// that changes that row, so a search never sees one without the other.
#pragma once

#include "store/catalog/db.h"
#include "store/search/ledger.h"
#include "store/search/query.h"

// An annotation whose key is not among `annotation_keys` goes under this one, both as VALUE and as
// KEY:VALUE.
#define OTHER_KEY "(other)"

// For a crash that has just been filed. It is found by its id, its state and its time.
void entry_add_queued(struct db *db, int64_t crash, int64_t received);
// For one that has just been given its group. The packs are its report's, as in store/reports.h;
// with no report both are empty, and the annotations that were sent with it serve.
void entry_save(struct db *db, int64_t crash, struct bytes traits, struct bytes annotations);
// For one whose dump has expired: no symbols can mend it now, so it asks for none.
void entry_forget_needs(struct db *db, int64_t crash);
void entry_remove(struct db *db, int64_t crash);
// Its annotations as they are searched: key, value, key, value... They last until the next call.
struct bytes entry_terms(struct db *db, int64_t crash);

// For a check. The first is all of a crash's line but its release and its shape.
struct line entry_line(int64_t crashed_at, int64_t group, bool is_imported,
		       struct bytes install_id);
// For one whose entry is damaged. Until it has been processed again, it is like those below.
void entry_await_report(struct db *db, int64_t crash);
// The same, if it cannot be: fills in what it lacks from its row and what was sent with it.
void entry_salvage(struct db *db, int64_t crash, bool has_shape);

// At start: enters the crashes that were stored before there was search. Their reports
// are made again by the upgrade, which adds the rest.
void entries_add_stored(struct db *db);
// The same as entry_save, if the crash is such a one; for when its old report is to stay.
void entry_complete(struct db *db, int64_t crash, struct bytes traits, struct bytes annotations);
// Whether any such crash is still waiting for the upgrade.
bool entries_are_partial(struct db *db);
// If so, says it in the warning of a query whose answer depends on reports.
void warn_of_partial_entries(struct db *db, struct query *query);
