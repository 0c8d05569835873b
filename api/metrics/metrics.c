#include "api/metrics/metrics.h"

#include "api/metrics/exposition.h"
#include "store/usage.h"

#define MAX_VALUES 3

// A family's meters follow each other, in the order of its label's values.
static const struct counter_family {
	enum meter first;
	const char *name, *help;
	const char *label, *values[MAX_VALUES];
} counters[] = {
	{ METER_CRASH_NEW,
	  "unspool_crashes_received_total",
	  "Crashes that were acknowledged.",
	  "kind",
	  { "new", "resent" } },
	{ METER_CRASH_PROCESSED,
	  "unspool_crashes_finished_total",
	  "Crashes that left the queue.",
	  "result",
	  { "processed", "failed", "dropped" } },
	{ METER_CRASH_LACKED_SYMBOLS,
	  "unspool_crashes_missing_symbols_total",
	  "Crashes that left the queue with frames that lack symbols.",
	  NULL,
	  { 0 } },
	{ METER_REPORT_REDONE,
	  "unspool_reports_redone_total",
	  "Reports that were made again.",
	  NULL,
	  { 0 } },
	{ METER_ANSWER_HELD,
	  "unspool_answers_held_total",
	  "Crashes whose senders were slowed down, as processing was behind.",
	  NULL,
	  { 0 } },
	{ METER_SYMBOLS_STORED,
	  "unspool_symbol_uploads_total",
	  "Symbol files that were uploaded.",
	  "result",
	  { "stored", "already_held", "refused" } },
	{ METER_INDEX_DOWNLOADED,
	  "unspool_index_downloads_total",
	  "Indexes that this node lacked, and took from the bucket.",
	  NULL,
	  { 0 } },
	{ METER_FETCH_STORED,
	  "unspool_symbol_fetches_total",
	  "Files that were asked of upstream servers.",
	  "result",
	  { "stored", "missed", "failed" } },
	{ METER_MESSAGE_DELIVERED,
	  "unspool_webhook_posts_total",
	  "Tries to deliver a message.",
	  "result",
	  { "delivered", "failed" } },
	{ METER_WORKER_DIED,
	  "unspool_workers_lost_total",
	  "Workers that were lost at their work.",
	  "cause",
	  { "died", "stalled", "out_of_memory" } },
};

static void write_counter(struct buffer *out, const struct counter_family *counter,
			  const struct meters *meters)
{
	struct family family = family_begin(out, counter->name, "counter", counter->help);
	if (!counter->label)
		family_count(family, NULL, meters->counts[counter->first]);
	for (size_t i = 0; i < MAX_VALUES && counter->values[i]; i++)
		family_count(family, LABELS({ counter->label, counter->values[i] }),
			     meters->counts[counter->first + i]);
}

static void write_meters(struct buffer *out, const struct meters *meters)
{
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		write_counter(out, &counters[i], meters);
	family_histogram(family_begin(out, "unspool_crash_processing_seconds", "histogram",
				      "A worker's time for a new crash."),
			 NULL, &meters->processing);
	family_histogram(family_begin(out, "unspool_crash_delay_seconds", "histogram",
				      "From storing a crash to saving its report."),
			 NULL, &meters->delay);
}

static void write_effort(struct buffer *out, const struct effort *effort)
{
	family_seconds(family_begin(out, "unspool_catalog_write_seconds_total", "counter",
				    "Spent as the catalog's one writer. All nodes share a second."),
		       NULL, effort->microseconds);
	family_count(family_begin(out, "unspool_catalog_write_round_trips_total", "counter",
				  "Answers that were awaited from PostgreSQL in that time."),
		     NULL, effort->round_trips);
}

static void write_queue(struct buffer *out, const struct usage *usage)
{
	struct family jobs =
		family_begin(out, "unspool_queue_jobs", "gauge", "Jobs that are due or under way.");
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		if (backlog_names[lane])
			family_count(jobs, LABELS({ "lane", backlog_names[lane] }),
				     (uint64_t)usage->backlogs[lane].count);
	struct family ages = family_begin(out, "unspool_queue_age_seconds", "gauge",
					  "The age of the oldest of them, or 0.");
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
		const struct backlog *backlog = &usage->backlogs[lane];
		int64_t age = backlog->count > 0 ? latest(clock_now() - backlog->oldest, 0) : 0;
		if (backlog_names[lane])
			family_seconds(ages, LABELS({ "lane", backlog_names[lane] }),
				       (uint64_t)age * 1000);
	}
}

static void write_sizes(struct buffer *out, const struct usage *usage)
{
	expose_gauge(out, "unspool_catalog_bytes", "The catalog and its log, small dumps included.",
		     usage->catalog);
	expose_gauge(out, "unspool_dumps_bytes", "Snapshots and attachments, as stored.",
		     usage->dumps);
	expose_gauge(out, "unspool_symbols_bytes", "Symbol files, without their indexes.",
		     usage->symbols);
}

static void write_disk(struct buffer *out, const struct folder *folder)
{
	expose_gauge(out, "unspool_disk_size_bytes", "The data folder's file system.",
		     folder_disk_size(folder));
	expose_gauge(out, "unspool_disk_room_bytes",
		     "Free beyond the reserve. At 0, uploads are refused.", folder_room(folder));
	expose_gauge(out, "unspool_disk_reserve_bytes", "Kept free.", folder->reserve);
}

// A catalog that cannot be read is when the rest is wanted most, so it fails only its own part.
void get_metrics(struct call *call)
{
	struct buffer *out = &call->response->body.memory;
	call->response->status = 200;
	call->response->content_type = EXPOSITION_TYPE;
	family_count(family_begin(out, "unspool_build_info", "gauge", "The server's version."),
		     LABELS({ "version", api_version }), 1);
	expose_traffic(out);
	write_meters(out, &call->store->meters);
	write_effort(out, catalog_effort(call->store->catalog));
	write_disk(out, &call->store->folder);
	expose_process(out);

	struct usage usage;
	bool is_readable = usage_read(call->store, &usage, &(struct error){ 0 });
	if (is_readable) {
		write_queue(out, &usage);
		write_sizes(out, &usage);
	}
	is_readable = is_readable && expose_stock(out, call->store);
	expose_gauge(out, "unspool_catalog_up", "Whether the catalog could be read.", is_readable);
}
