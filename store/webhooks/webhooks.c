#include "store/webhooks/webhooks.h"

#include "store/catalog/queue.h"
#include "store/clock.h"
#include "store/history.h"

#include <inttypes.h>
#include <strings.h>

struct url_parts {
	struct bytes scheme, host; // "https://", and with its port
	const char *path;
};

static struct url_parts split_url(const char *url)
{
	const char *separator = strstr(url, "://"), *start = separator ? separator + 3 : url;
	const char *path = start + strcspn(start, "/?#");
	const char *at = memrchr(start, '@', (size_t)(path - start)), *host = at ? at + 1 : start;
	return (struct url_parts){
		.scheme = { (const uint8_t *)url, (size_t)(start - url) },
		.host = { (const uint8_t *)host, (size_t)(path - host) },
		.path = path,
	};
}

bool url_is_slack(const char *url)
{
	return strncasecmp((const char *)split_url(url).host.data, "hooks.slack", 11) == 0;
}

static const char *show_url(struct arena *arena, const char *url, bool hides_path)
{
	struct url_parts parts = split_url(url);
	size_t shown = hides_path ? *parts.path == '/' : strcspn(parts.path, "?#");
	return arena_printf(arena, "%.*s%.*s%.*s%s", (int)parts.scheme.size, parts.scheme.data,
			    (int)parts.host.size, parts.host.data, (int)shown, parts.path,
			    parts.path[shown] ? "..." : "");
}

const char *webhook_shown_url(const struct webhook *webhook, struct arena *arena)
{
	return show_url(arena, webhook->url, !webhook->secret || url_is_slack(webhook->url));
}

bool webhook_read(struct db *db, int64_t number, struct arena *arena, struct webhook *webhook)
{
	struct rows row =
		db_query(db,
			 "SELECT url, base_url, query, secret, events, spike_window, spike_minimum,"
			 " spike_factor, created, tried, result, failures, lost,"
			 " (SELECT count(*) FROM messages WHERE webhook = $1) FROM webhooks WHERE "
			 "number = $1",
			 sql_int(number));
	if (!rows_next(&row))
		return false;
	*webhook = (struct webhook){
		.number = number,
		.url = column_copy_text(&row, 0, arena) ?: "",
		.base_url = column_copy_text(&row, 1, arena) ?: "",
		.query = column_copy_text(&row, 2, arena) ?: "",
		.secret = column_copy_text(&row, 3, arena),
		.events = (unsigned)column_int(&row, 4),
		.spike = { column_int(&row, 5), column_int(&row, 6), column_int(&row, 7) },
		.created = column_int(&row, 8),
		.tried = column_int(&row, 9),
		.result = column_copy_text(&row, 10, arena),
		.failures = column_int(&row, 11),
		.lost = column_int(&row, 12),
		.waiting = column_int(&row, 13),
	};
	return true;
}

bool webhook_require(struct db *db, int64_t number, struct arena *arena, struct webhook *webhook)
{
	struct error err;
	if (webhook_read(db, number, arena, webhook))
		return true;
	error_set(&err, ERR_NOT_FOUND, "no webhook has that id; list them to see their ids");
	db_fail(db, &err);
	return false;
}

void webhook_filter(struct db *db, const struct webhook *webhook, struct arena *arena,
		    struct filter *filter)
{
	struct query query;
	struct error err;
	if (!query_parse(webhook->query, arena, &query, &err)) {
		db_fail(db, &err);
		query = (struct query){ 0 };
	}
	// A key that was known when the webhook was added may have gone with its last crash.
	for (size_t i = 0; i < query.count; i++)
		query.clauses[i].is_surely_a_key = true;
	filter_init(filter, db, &query);
}

struct request {
	const char *actor;
	int64_t number;
	struct page *page;
	struct arena *arena;
	struct webhook *webhooks;
};

static void record(struct db *db, const struct request *request, const char *action)
{
	const struct webhook *webhook = request->webhooks;
	const char *detail = arena_printf(request->arena, "%" PRId64 ", for %s", webhook->number,
					  show_url(request->arena, webhook->url, true));
	history_add(db, &(struct deed){ request->actor, action, .detail = detail });
}

// Some mistakes show only against the fields that crashes have.
static void try_query(struct db *db, void *query)
{
	struct filter filter;
	filter_init(&filter, db, query);
	filter_deinit(&filter);
}

static void insert(struct db *db, void *context)
{
	const struct request *request = context;
	struct webhook *webhook = request->webhooks;
	struct error err;
	if (db_int(db, "SELECT count(*) FROM webhooks") >= MAX_WEBHOOKS) {
		error_set(&err, ERR_CONFLICT, "a server has at most %d webhooks; remove one first",
			  MAX_WEBHOOKS);
		db_fail(db, &err);
	}
	webhook->created = clock_now();
	webhook->number = db_int(
		db,
		"INSERT INTO webhooks (url, base_url, query, secret, events, spike_window,"
		" spike_minimum, spike_factor, created) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
		" RETURNING number",
		sql_text(webhook->url), sql_text(webhook->base_url), sql_text(webhook->query),
		sql_text(webhook->secret), sql_int(webhook->events), sql_int(webhook->spike.window),
		sql_int(webhook->spike.minimum), sql_int(webhook->spike.factor),
		sql_int(webhook->created));
	record(db, request, "add_webhook");
}

bool webhook_create(struct store *store, const char *actor, struct webhook *webhook,
		    struct query *query, struct error *err)
{
	struct request request = { .actor = actor, .arena = query->arena, .webhooks = webhook };
	return catalog_read(store->catalog, try_query, query, err) &&
	       catalog_write(store->catalog, insert, &request, err);
}

static void erase(struct db *db, void *context)
{
	const struct request *request = context;
	if (!webhook_require(db, request->number, request->arena, request->webhooks))
		return;
	db_run(db, "DELETE FROM webhooks WHERE number = $1", sql_int(request->number));
	queue_cancel(db, JOB_DELIVER, request->number);
	if (!db_int(db, "SELECT 1 FROM webhooks WHERE events & $1 <> 0", sql_int(EVENT_SPIKE)))
		queue_cancel(db, JOB_SPIKES, SPIKES_WAIT);
	record(db, request, "remove_webhook");
}

bool webhook_remove(struct store *store, const char *actor, int64_t number, struct arena *arena,
		    struct webhook *webhook, struct error *err)
{
	struct request request = { actor, number, .arena = arena, .webhooks = webhook };
	return catalog_write(store->catalog, erase, &request, err);
}

static void read_page(struct db *db, void *context)
{
	struct request *request = context;
	struct page *page = request->page;
	page->total = db_int(db, "SELECT count(*) FROM webhooks");
	request->webhooks = db_array(db, request->arena, MAX_WEBHOOKS, sizeof *request->webhooks);
	struct rows rows = db_query(db, "SELECT number FROM webhooks WHERE number >= $1 ORDER BY 1",
				    sql_int(page->cursor));
	while (page->count < min_u64(page->limit, MAX_WEBHOOKS) && rows_next(&rows))
		page->count += webhook_read(db, column_int(&rows, 0), request->arena,
					    &request->webhooks[page->count]);
	if (rows_next(&rows))
		page->next = column_int(&rows, 0);
}

bool webhooks_list(struct store *store, struct page *page, struct arena *arena,
		   struct webhook **webhooks, struct error *err)
{
	struct request request = { .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_page, &request, err);
	*webhooks = request.webhooks;
	return ok;
}
