// A node's presence is one connection, on a thread of its own. It holds the locks that show the
// node to be alive, hears the others' news, and once a second looks for what news cannot bring: a
// job whose time has come, or a node that has gone. When that connection is lost, so is the node's
// number, and with it every lease and loose blob. It joins again as a newcomer.
#include "store/catalog/postgres/shared.h"

#include "base/interner.h"
#include "base/log.h"
#include "base/shortage.h"
#include "store/catalog/postgres/connection.h"
#include "store/catalog/postgres/leases.h"
#include "store/catalog/postgres/locks.h"
#include "store/catalog/postgres/news.h"
#include "store/catalog/postgres/tables.h"
#include "store/catalog/schema.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_READERS 8
#define LOOK_INTERVAL SECOND
#define PATIENCE (5 * SECOND)
#define REJOIN_PAUSE 250

struct presence {
	struct home home;
	struct node node;
	int32_t format, version, settings; // as its locks have them
	const struct catalog_listener *_Atomic listener;
	pthread_t thread;
	_Atomic bool stopping;

	// For the thread.
	struct db *db; // NULL while PostgreSQL is away
	int32_t number;
	uint64_t locked_edition; // or 0
};

static struct presence *presence_of(struct home *home)
{
	return (struct presence *)home;
}

// The caches of this node end first, and the others learn so afterwards.
static void show_edition(struct presence *presence, uint64_t edition)
{
	struct db *db = presence->db;
	if (db_has_failed(db) || edition <= presence->locked_edition)
		return;
	home_reach_edition(&presence->home, edition);
	db_run(db, "SELECT pg_advisory_lock_shared(" EDITION_LOCK ", $1::int)",
	       sql_int((int64_t)edition));
	if (presence->locked_edition)
		db_run(db, "SELECT pg_advisory_unlock_shared(" EDITION_LOCK ", $1::int)",
		       sql_int((int64_t)presence->locked_edition));
	presence->locked_edition = edition;
}

// No timeout ends a connection whose node froze in the middle of sending, and it may have the turn.
static void end_orphaned_wires(struct db *db)
{
	db_run(db, "WITH held AS MATERIALIZED (" HELD_LOCKS ")"
		   " SELECT pg_terminate_backend(pid) FROM held WHERE kind = " WIRE_LOCK
		   " AND key NOT IN (SELECT key FROM held WHERE kind = " NODE_LOCK ")"
		   " AND pid IN (SELECT pid FROM pg_stat_activity WHERE usename = session_user)");
}

static bool look_around(struct presence *presence, struct error *err)
{
	struct db *db = presence->db;
	const struct catalog_listener *listener = presence->listener;
	int64_t dues[LANE_COUNT];
	db->engine->begin(db, ACCESS_ASIDE);
	end_orphaned_wires(db);
	leases_take_back(db);
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++)
		dues[lane] = queue_next_due(db, lane);
	uint64_t edition = (uint64_t)db_int(db, "SELECT edition FROM shared_store");
	// A standby that took over may be behind.
	if (!presence->locked_edition && !db_has_failed(db))
		presence->home.edition = edition;
	show_edition(presence, edition);
	if (!db_end(db, err))
		return false;
	for (enum lane_id lane = 0; listener && lane < LANE_COUNT; lane++)
		listener->job_is_due(listener->context, lane, dues[lane]);
	return true;
}

// Nodes that differ would undo each other's indexes, or misread the tables.
static void refuse_other_formats(struct db *db, int64_t format)
{
	if (!db_int(db, "SELECT 1" FROM_HELD(FORMAT_LOCK) " AND key <> $1", sql_int(format)))
		return;
	struct error err;
	error_set(&err, ERR_CONFLICT,
		  "nodes of another release are using this database, and the two cannot work "
		  "together; stop them all before starting this one");
	db_fail(db, &err);
}

static bool take_locks(struct presence *presence, bool updates_tables, struct error *err)
{
	struct db *db = presence->db;
	db->engine->begin(db, ACCESS_ASIDE);
	db_run(db, "SELECT pg_advisory_xact_lock(" DOOR_LOCK ", 0)");
	refuse_other_formats(db, presence->format);
	if (updates_tables) {
		db_run(db, TAKE_TURN);
		tables_update(db);
	} else {
		tables_require(db);
	}
	db_run(db,
	       "SELECT pg_advisory_lock_shared(" FORMAT_LOCK ", $1::int),"
	       " pg_advisory_lock_shared(" VERSION_LOCK ", $2::int),"
	       " pg_advisory_lock_shared(" SETTINGS_LOCK ", $3::int)",
	       sql_int(presence->format), sql_int(presence->version), sql_int(presence->settings));
	if (!db_int(db, "SELECT pg_try_advisory_lock(" NODE_LOCK ", " THIS_NODE ")")) {
		error_set(err, ERR_AWAY, "another node has drawn the same number");
		db_fail(db, err);
	}
	db_script(db, "LISTEN " NEWS_CHANNEL "; SET idle_session_timeout = '15s'");
	return db_end(db, err);
}

static void leave(struct presence *presence)
{
	presence->node.number = 0;
	db_close(presence->db);
	presence->db = NULL;
}

static bool join(struct presence *presence, bool updates_tables, struct error *err)
{
	presence->number = (int32_t)arc4random_uniform(INT32_MAX) + 1;
	presence->locked_edition = 0;
	presence->db = postgres_connect_as(&presence->node, presence->number, err);
	if (!presence->db)
		return false;
	struct wire *wire = &pipeline_of(presence->db)->wire;
	wire->patience = updates_tables ? 0 : PATIENCE; // a migration may take long
	bool ok = take_locks(presence, updates_tables, err);
	wire->patience = PATIENCE;
	if (!ok || !look_around(presence, err)) {
		leave(presence);
		return false;
	}
	presence->node.number = presence->number;
	return true;
}

// News also arrives while a statement is awaited, so the socket is asked only once there is none.
static bool hear(struct presence *presence, int64_t until, struct error *err)
{
	struct db *db = presence->db;
	struct wire *wire = &pipeline_of(db)->wire;
	PGnotify *news = pq.notifies(wire->handle);
	if (!news)
		return wire_listen(wire, presence->node.wake_fd, until - clock_steady(), err);
	uint64_t edition = news_read(news->extra, presence->number, presence->listener);
	pq.freemem(news);
	if (edition <= presence->locked_edition)
		return true;
	db_begin_read(db);
	show_edition(presence, edition);
	return db_end(db, err);
}

// Returns when the connection is lost, or the catalog closes.
static void attend(struct presence *presence, struct error *err)
{
	for (int64_t next_look = 0; !presence->stopping;) {
		if (presence->node.number != presence->number) {
			error_set(err, ERR_AWAY, "PostgreSQL did not answer a commit");
			return;
		}
		bool is_time = clock_steady() >= next_look;
		if (is_time)
			next_look = clock_steady() + LOOK_INTERVAL;
		if (!(is_time ? look_around(presence, err) : hear(presence, next_look, err)))
			return;
	}
}

static void rejoin(struct presence *presence, struct error *last)
{
	for (struct error err; !presence->stopping;) {
		shortage_forget();
		eventfd_read(presence->node.wake_fd, &(eventfd_t){ 0 });
		if (join(presence, false, &err)) {
			log_info("PostgreSQL is back");
			return;
		}
		if (strcmp(err.message, last->message) != 0)
			log_error("%s", err.message);
		*last = err;
		if (!presence->stopping)
			poll(&(struct pollfd){ presence->node.wake_fd, POLLIN, 0 }, 1,
			     REJOIN_PAUSE);
	}
}

static void *stay(void *context)
{
	struct presence *presence = context;
	for (struct error err; !presence->stopping;) {
		attend(presence, &err);
		leave(presence);
		if (!presence->stopping)
			log_error("%s; nothing can be stored or read until it is back",
				  err.message);
		rejoin(presence, &err);
	}
	leave(presence);
	return NULL;
}

static struct db *connect_reader(struct home *home, struct error *err)
{
	return postgres_connect(&presence_of(home)->node, err);
}

static void stop(struct home *home)
{
	struct presence *presence = presence_of(home);
	presence->stopping = true;
	eventfd_write(presence->node.wake_fd, 1);
	pthread_join(presence->thread, NULL);
}

static void destroy(struct home *home)
{
	struct presence *presence = presence_of(home);
	leave(presence);
	if (presence->node.wake_fd >= 0)
		close(presence->node.wake_fd);
	free(presence);
}

static bool is_known_to_all(struct db *db, uint64_t edition)
{
	return !db_int(db, "SELECT 1" FROM_HELD(EDITION_LOCK) " AND key < $1",
		       sql_int((int64_t)edition));
}

struct catalog *catalog_join(const char *url, const struct node_traits *traits,
			     enum joining joining, struct error *err)
{
	struct presence *presence = malloc(sizeof *presence);
	if (!presence) {
		error_no_memory(err);
		return NULL;
	}
	*presence = (struct presence){
		.home = { .connect = connect_reader,
			  .stop = stop,
			  .destroy = destroy,
			  .is_known_to_all = is_known_to_all,
			  .max_readers = MAX_READERS },
		.node = { .url = url, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
		.format = (int32_t)schema_latest() << 16 | traits->index_version,
		.version = (int32_t)(hash_bytes(bytes_of_string(traits->version), 0) & INT32_MAX),
		.settings = (int32_t)(traits->settings & INT32_MAX),
	};
	struct db *writer = postgres_connect(&presence->node, err);
	if (writer && (presence->node.wake_fd >= 0 || error_from_errno(err, "cannot start")) &&
	    join(presence, joining == JOIN_TO_WRITE, err) &&
	    (pthread_create(&presence->thread, NULL, stay, presence) == 0 || error_no_memory(err)))
		return catalog_start(&presence->home, writer, err);
	db_close(writer);
	destroy(&presence->home);
	return NULL;
}

void catalog_listen(struct catalog *catalog, const struct catalog_listener *listener)
{
	presence_of(catalog_home(catalog))->listener = listener;
}

bool catalog_is_away(struct catalog *catalog)
{
	return presence_of(catalog_home(catalog))->node.number == 0;
}

struct roll db_call_roll(struct db *db)
{
	struct rows row = db_query(
		db, "SELECT count(*) FILTER (WHERE kind = " NODE_LOCK "),"
		    " count(DISTINCT key) FILTER (WHERE kind = " VERSION_LOCK "),"
		    " count(DISTINCT key) FILTER (WHERE kind = " SETTINGS_LOCK " AND key <> 0)"
		    " FROM (" HELD_LOCKS ") AS held");
	return rows_next(&row) ? (struct roll){ column_int(&row, 0), column_int(&row, 1),
						column_int(&row, 2) }
			       : (struct roll){ 0 };
}
