// Says why a term finds nothing, where the likely cause is a slip of the finger. Every function
// runs in its caller's transaction, and its texts live in the query's arena.
#pragma once

#include "store/catalog/db.h"
#include "store/search/query.h"

// For a clause that matches no crash. It may set the query's warning and its doubt, or fail the
// transaction with the name of a field that was meant.
void slips_explain(struct db *db, struct query *query, const struct clause *clause);
// The same, where the caller knows the cause.
void slips_warn(struct query *query, const struct clause *clause, const char *warning);
// Warns if `name` is neither a field nor the key of any annotation.
void slips_check_field(struct db *db, struct query *query, const char *name);
