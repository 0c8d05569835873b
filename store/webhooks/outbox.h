// Messages that wait to be posted. Each webhook has one job, and one message under way at a time,
// so a slow receiver ties up one thread at most. Every function runs in its caller's transaction;
// after one that changes the outbox has committed, wake LANE_NOTIFY.
#pragma once

#include "store/webhooks/message.h"
#include "store/webhooks/post.h"

void outbox_add(struct db *db, const struct store *store, const struct webhook *webhook,
		const struct news *news);

// Takes the message that has been due for longest. Returns false if none may go yet.
bool outbox_take(struct db *db, int64_t webhook, struct arena *arena, struct posting *posting);
// Ends or postpones a message that was taken, and keeps the result for the webhook's list.
void outbox_settle(struct db *db, int64_t webhook, const struct posting *posting);
