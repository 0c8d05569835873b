// Who is to be told of what. Placing a crash raises alerts (alerts.h); jobs try each webhook's
// query on them, word a message (message.h) and leave it in the outbox (outbox.h), from which it is
// posted (post.h). Safe from any thread that may block. Results live in the caller's arena.
#pragma once

#include "store/search/filter.h"
#include "store/store.h"

#define MAX_WEBHOOKS 64

// The numbers are stored.
enum event {
	EVENT_TEST = 0,
	EVENT_NEW = 1 << 0,
	EVENT_REGRESSION = 1 << 1,
	EVENT_SPIKE = 1 << 2,
};

struct spike_rule {
	int64_t window; // seconds
	int64_t minimum, factor;
};

struct webhook {
	int64_t number;
	const char *url;      // which may be a secret: see webhook_shown_url
	const char *base_url; // this server's, as the webhook's maker reached it
	const char *query;
	const char *secret; // that signs its JSON; NULL for Slack's format
	unsigned events;
	struct spike_rule spike;
	int64_t created;

	int64_t tried; // when a message was last posted, or 0
	const char *result;
	int64_t failures; // in a row
	int64_t waiting, lost;
};

// The query must have been parsed from the webhook's, and may gain a warning.
bool webhook_create(struct store *store, const char *actor, struct webhook *webhook,
		    struct query *query, struct error *err);
// With the messages that wait for it.
bool webhook_remove(struct store *store, const char *actor, int64_t number, struct arena *arena,
		    struct webhook *webhook, struct error *err);
bool webhooks_list(struct store *store, struct page *page, struct arena *arena,
		   struct webhook **webhooks, struct error *err);

bool url_is_slack(const char *url);
// Without a password or a query string, and for Slack without the path, which is its password.
const char *webhook_shown_url(const struct webhook *webhook, struct arena *arena);

// These run in their caller's transaction.

bool webhook_read(struct db *db, int64_t number, struct arena *arena, struct webhook *webhook);
// The same, but fails the transaction if there is none.
bool webhook_require(struct db *db, int64_t number, struct arena *arena, struct webhook *webhook);
// A filter for its query. Call filter_deinit.
void webhook_filter(struct db *db, const struct webhook *webhook, struct arena *arena,
		    struct filter *filter);
