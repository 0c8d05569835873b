// The store: originals, the catalog that describes them, and the jobs that keep reports and indexes
// current. Once open it is safe from any thread, but nearly every call may block on the disk.
#pragma once

#include "base/buffer.h"
#include "store/blobs/blob_key.h"
#include "store/blobs/folder.h"
#include "store/catalog/catalog.h"
#include "store/meters.h"

#define MAX_UPSTREAMS 16
#define CATALOG_FILE "catalog.db" // in the data folder

// A server that symbols are fetched from.
struct upstream {
	bool is_debuginfod; // or else it has Breakpad's layout
	const char *url;    // with no slash at its end
	const char *shown;  // and with no password
};

struct fetch_settings {
	struct upstream upstreams[MAX_UPSTREAMS];
	size_t upstream_count;
	unsigned per_crash, per_minute;
	int64_t timeout, memory; // milliseconds: of silence, and until a question is asked again
};

// For each sender, in an hour: see store/quotas.h.
struct quota_settings {
	int64_t crashes, bytes;
	int64_t new_versions, new_keys, new_groups;
};

// Each is 0 for no limit.
struct retention_limit {
	int64_t age, size; // milliseconds since a crash arrived, and bytes for all together
};

struct retention_settings {
	struct retention_limit dumps, reports; // the first takes in attachments
	int64_t samples;		       // of each group, which outlast both
	int64_t symbols_age;		       // since their last use; 0 for no limit
};

// All NULL for a store that is one folder.
struct sharing_settings {
	const char *database, *blobs, *s3_endpoint;
	uint64_t cache_size;
};

struct store_settings {
	const char *folder;
	const char *grouping_rules; // the path of an operator's own; may be NULL
	const char *public_url;	    // for links, with no slash at its end; may be NULL
	uint64_t max_crash_size, max_symbol_size;
	unsigned workers;	// for new crashes; as many again may redo old ones
	uint64_t worker_memory; // bytes, for one crash
	int64_t worker_timeout; // milliseconds, for one crash
	uint64_t disk_reserve;	// as for folder_open
	struct sharing_settings sharing;
	struct quota_settings quota;
	struct fetch_settings fetch;
	struct retention_settings retention;
};

struct store {
	struct store_settings settings;
	struct buffer grouping_rules; // the text of the operator's own
	struct folder folder;
	struct leftovers leftovers;
	struct catalog *catalog;
	struct known_tokens *known_tokens;
	struct watches *watches;
	struct lane *lanes;
	struct meters meters;
	int64_t next_lag_warning;		       // for the catalog's writer
	_Atomic int64_t upstream_rests[MAX_UPSTREAMS]; // until when each is passed over
	_Atomic int64_t expiring_since; // 0 unless the last step of expiry left more to do

	// For one node of several. The bucket is NULL for any other store.
	struct bucket *bucket;
	_Atomic bool put_has_failed;	   // the last one, of a blob
	_Atomic bool bucket_refuses_files; // and so has a probe since
	struct cluster *cluster;
	struct {
		pthread_mutex_t lock;
		uint64_t size; // no less than the truth
	} cache;
};

// One that has nothing open, and can be closed.
static inline struct store store_unopened(const struct store_settings *settings)
{
	return (struct store){
		.settings = *settings,
		.folder.fd = -1,
		.leftovers.lock = PTHREAD_MUTEX_INITIALIZER,
		.cache.lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

// Call store_close even after a failure, and only once every operation has completed. Jobs that it
// interrupts run again after the next start.
bool store_open(struct store *store, const struct store_settings *settings, struct error *err);
void store_close(struct store *store);
// Fails if it is known that PostgreSQL or S3 is away. It does not block.
bool store_is_in_touch(struct store *store, struct error *err);
// Fails if a crash could not be stored now, with a message that anyone may read. It asks no server.
bool store_is_ready(struct store *store, struct error *err);
// Frees what it keeps only to be quick under load.
void store_rest(struct store *store);
// Makes operations that wait for a worker or S3 fail, now and from now on. It does not block.
void store_interrupt(struct store *store);

// One page of a list.
struct page {
	size_t limit;
	int64_t cursor; // the previous page's `next`, or 0

	size_t count;
	int64_t next; // 0 on the last page
	int64_t total;
	bool total_is_lower_bound;
};
