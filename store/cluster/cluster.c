#include "store/cluster/cluster.h"

#include "base/log.h"
#include "base/shortage.h"
#include "store/blobs/blobs.h"
#include "store/blobs/cache.h"
#include "store/blobs/s3/bucket.h"
#include "store/catalog/postgres/shared.h"
#include "store/cluster/pairing.h"
#include "store/jobs/retention.h"
#include "store/jobs/upgrade.h"
#include "store/watches.h"

#define CHORE_INTERVAL SECOND
#define PROBE_KEY "unspool-probe"

// Each has a thread, as removing blobs may hang on the very outage that the probe is to report.
struct chore {
	struct cluster *cluster;
	void (*run)(struct cluster *cluster);
	pthread_t thread;
	bool is_started;
};

struct cluster {
	struct store *store;
	struct catalog_listener listener;
	struct chore chores[3];
	bool was_away, were_settings_mixed; // each is one chore's

	pthread_mutex_t lock; // over the rest
	pthread_cond_t changed;
	bool stopping;
};

static void refuse_unfinished_move(struct db *db, void *unused)
{
	(void)unused;
	if (!db_int(db, "SELECT is_moving FROM shared_store"))
		return;
	struct error err;
	error_set(
		&err, ERR_CONFLICT,
		"`unspoold migrate` has not finished with this database; let it, or run it again");
	db_fail(db, &err);
}

bool cluster_join(struct store *store, struct error *err)
{
	if (folder_has(&store->folder, CATALOG_FILE))
		log_warning("with --database, %s/" CATALOG_FILE " is not used; `unspoold migrate` "
			    "moves what it holds",
			    store->folder.path);
	return pairing_open(store, JOIN_TO_WRITE, err) &&
	       catalog_write(store->catalog, refuse_unfinished_move, NULL, err);
}

static void hear_of_job(void *store, enum lane_id lane, int64_t due)
{
	lane_expect_job(store, lane, due);
}

static void hear_of_report(void *context, int64_t crash, const struct error *verdict)
{
	const struct store *store = context;
	watches_notify(store->watches, crash, verdict);
}

static bool is_stopping(struct cluster *cluster)
{
	pthread_mutex_lock(&cluster->lock);
	bool stopping = cluster->stopping;
	pthread_mutex_unlock(&cluster->lock);
	return stopping;
}

// A bucket that can be read may still take no files. Once the node is not ready none come, so
// something else has to find out when it does again.
static void probe_writing(struct store *store)
{
	struct error err;
	bool refuses = store->put_has_failed &&
		       !(bucket_put(store->bucket, PROBE_KEY, &(struct content){ 0 }, &err) &&
			 bucket_remove(store->bucket, PROBE_KEY, &err));
	if (!refuses)
		store->put_has_failed = false;
	if (refuses && !store->bucket_refuses_files)
		log_error("S3 refuses to store files: %s", err.message);
	store->bucket_refuses_files = refuses;
}

static void probe_bucket(struct cluster *cluster)
{
	struct store *store = cluster->store;
	struct error err;
	if (bucket_probe(store->bucket, &err))
		probe_writing(store);
	bool is_away = bucket_is_away(store->bucket);
	if (is_away && !cluster->was_away && !is_stopping(cluster))
		log_error("%s; no file can be stored until it is back", err.message);
	if (cluster->was_away && !is_away)
		log_info("S3 is back");
	cluster->was_away = is_away;
}

struct survey {
	const struct store *store;
	struct roll roll;
	bool needs_upgrade, lacks_retention;
};

static void take_survey(struct db *db, void *context)
{
	struct survey *survey = context;
	survey->roll = db_call_roll(db);
	survey->needs_upgrade = upgrade_is_needed(db);
	survey->lacks_retention = retention_is_called_off(db, &survey->store->settings.retention);
}

// A node that differs may have held up an upgrade, or called off retention. Once it has gone, this
// one does what it would at its start.
static void watch_other_nodes(struct cluster *cluster)
{
	struct store *store = cluster->store;
	struct survey survey = { .store = store };
	struct error err;
	if (!catalog_read(store->catalog, take_survey, &survey, &err))
		return;
	bool are_mixed = survey.roll.settings > 1;
	if (are_mixed && !cluster->were_settings_mixed)
		log_warning(
			"the nodes differ in their quotas, retention or grouping rules, and each "
			"goes by its own");
	cluster->were_settings_mixed = are_mixed;
	if (survey.needs_upgrade && survey.roll.versions == 1)
		upgrade_begin(store, &err);
	if (survey.lacks_retention && !are_mixed)
		retention_begin(store, &err);
}

static void collect_blobs(struct cluster *cluster)
{
	blobs_discard_leftovers(cluster->store);
	blobs_collect(cluster->store, &(struct error){ 0 });
}

static void *repeat_chore(void *context)
{
	const struct chore *chore = context;
	struct cluster *cluster = chore->cluster;
	pthread_mutex_lock(&cluster->lock);
	while (!cluster->stopping) {
		pthread_mutex_unlock(&cluster->lock);
		shortage_forget();
		chore->run(cluster);
		pthread_mutex_lock(&cluster->lock);
		if (!cluster->stopping)
			wait_until(&cluster->changed, &cluster->lock, clock_now() + CHORE_INTERVAL);
	}
	pthread_mutex_unlock(&cluster->lock);
	return NULL;
}

bool cluster_start(struct store *store, struct error *err)
{
	struct cluster *cluster = store->cluster = malloc(sizeof *cluster);
	if (!cluster)
		return error_no_memory(err);
	*cluster = (struct cluster){
		.store = store,
		.listener = { hear_of_job, hear_of_report, store },
		.chores = { { cluster, .run = probe_bucket },
			    { cluster, .run = collect_blobs },
			    { cluster, .run = watch_other_nodes } },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	catalog_listen(store->catalog, &cluster->listener);
	cache_trim(store);
	for (struct chore *c = cluster->chores; c < cluster->chores + COUNT_OF(cluster->chores);
	     c++)
		if (!(c->is_started = pthread_create(&c->thread, NULL, repeat_chore, c) == 0))
			return error_set(err, ERR_IO, "cannot start threads; try fewer --workers");
	return true;
}

void cluster_stop(struct store *store)
{
	struct cluster *cluster = store->cluster;
	if (!cluster)
		return;
	pthread_mutex_lock(&cluster->lock);
	cluster->stopping = true;
	pthread_cond_broadcast(&cluster->changed);
	pthread_mutex_unlock(&cluster->lock);
	bucket_interrupt(store->bucket);
	for (size_t i = 0; i < COUNT_OF(cluster->chores); i++)
		if (cluster->chores[i].is_started)
			pthread_join(cluster->chores[i].thread, NULL);
}

void cluster_destroy(struct store *store)
{
	free(store->cluster);
	bucket_close(store->bucket);
}
