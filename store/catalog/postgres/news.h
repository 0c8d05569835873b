// What nodes tell each other with NOTIFY. None of it is needed for long: each node also looks for
// itself, once a second. Private to this folder, and it has no state.
#pragma once

#include "store/catalog/engine.h"
#include "store/catalog/postgres/shared.h"

#define NEWS_CHANNEL "unspool"

// Sends the connection's news with its commit, if there is any. The edition is a new one, or 0.
void news_send(struct db *db, int32_t node, uint64_t edition);
// Passes on what another node has sent, and returns the edition. The listener may be NULL.
uint64_t news_read(const char *payload, int32_t node, const struct catalog_listener *listener);
