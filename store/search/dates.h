// Times as people write them in a query. No state.
#pragma once

#include "store/search/query.h"

// The period that a folded text names: "2026-01" is a month and "2026-01-31t12:00" a minute, in UTC
// unless it says otherwise. "7d" is an instant, and so an empty period. `now` is in Unix seconds.
bool period_parse(struct bytes text, int64_t now, struct period *period);
