#include "store/catalog/postgres/connection.h"

#include "store/catalog/postgres/locks.h"
#include "store/catalog/postgres/news.h"
#include "store/catalog/postgres/recall.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define PLAN_LIFE (10 * SECOND)

struct postgres {
	struct pipeline pipeline;
	struct node *node;
	int32_t number; // that the wire was opened under
	bool is_presence;
	enum access access;
	uint64_t stored_edition;
	int64_t plans_end;
	struct recall recall;
};

static struct postgres *postgres_of(struct db *db)
{
	return (struct postgres *)db;
}

// The node will join again under a new number, and whatever it held is free for anyone to take.
static void node_give_up(struct node *node, int32_t number)
{
	if (atomic_compare_exchange_strong(&node->number, &number, 0))
		eventfd_write(node->wake_fd, 1);
}

static void open_wire(struct db *db)
{
	struct postgres *postgres = postgres_of(db);
	struct wire *wire = &postgres->pipeline.wire;
	pipeline_reset(db);
	wire->watched = postgres->is_presence ? NULL : &postgres->node->number;
	wire->expected = postgres->number;
	char naming[160];
	snprintf(naming, sizeof naming, "SET unspool.node = %" PRId32 "; %s", postgres->number,
		 postgres->is_presence ? ""
				       : "SELECT pg_advisory_lock_shared(" WIRE_LOCK ", " THIS_NODE
					 ")");
	if (!wire_open(wire, postgres->node->url, &db->err) || !wire_script(wire, naming, &db->err))
		wire_close(wire);
}

static void renew_wire(struct db *db)
{
	struct postgres *postgres = postgres_of(db);
	struct wire *wire = &postgres->pipeline.wire;
	int32_t number = postgres->is_presence ? postgres->number : postgres->node->number;
	if (!number || (postgres->is_presence && !wire->handle)) {
		error_set(&db->err, ERR_AWAY, "PostgreSQL is away");
	} else if (!postgres->is_presence &&
		   (number != postgres->number || !wire->handle || wire_is_stale(wire))) {
		postgres->number = number;
		open_wire(db);
		db->was_refused = !wire->handle && postgres->node->number == number;
	}
}

// A plan is kept until the statistics change, which may be a minute after its table has grown.
static void renew_plans(struct db *db)
{
	struct postgres *postgres = postgres_of(db);
	if (clock_steady() < postgres->plans_end)
		return;
	postgres->plans_end = clock_steady() + PLAN_LIFE;
	db_run(db, "DISCARD PLANS");
}

// Each statement of a writer sees what was committed before it, and so all that came before its
// turn.
static void begin(struct db *db, enum access access)
{
	struct postgres *postgres = postgres_of(db);
	postgres->access = access;
	db->is_in_doubt = db->was_refused = false;
	renew_wire(db);
	db_run(db, access == ACCESS_READ ? "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
					 : "BEGIN ISOLATION LEVEL READ COMMITTED");
	renew_plans(db);
	if (access == ACCESS_READ || access == ACCESS_ASIDE)
		return;
	db_run(db, TAKE_TURN);
	db->edition = postgres->stored_edition =
		(uint64_t)db_int(db, "SELECT edition FROM shared_store");
}

static bool is_writing(struct db *db)
{
	enum access access = postgres_of(db)->access;
	return access == ACCESS_WRITE || access == ACCESS_WRITE_UNSYNCED;
}

// Every commit is synced. This process outlives PostgreSQL's power cut, and would go on to act on
// what had been undone.
static void commit(struct db *db)
{
	struct postgres *postgres = postgres_of(db);
	bool ends_edition = db->edition != postgres->stored_edition;
	if (ends_edition)
		db_run(db, "UPDATE shared_store SET edition = $1", sql_int((int64_t)db->edition));
	news_send(db, postgres->number, ends_edition ? db->edition : 0);
	if (db->err.code)
		return;
	db_run(db, "COMMIT");
	pipeline_drain(db);
	db->is_in_doubt = postgres->access != ACCESS_READ && !postgres->pipeline.wire.handle;
	// It may now hold leases and blobs that it knows nothing of.
	if (db->is_in_doubt)
		node_give_up(postgres->node, postgres->number);
}

static void roll_back(struct db *db)
{
	struct wire *wire = &pipeline_of(db)->wire;
	pipeline_drain(db);
	if (wire->handle && pq.transactionStatus(wire->handle) != PQTRANS_IDLE &&
	    !wire_script(wire, "ROLLBACK", &(struct error){ 0 }))
		wire_close(wire);
}

static void end(struct db *db)
{
	struct postgres *postgres = postgres_of(db);
	if (!db->err.code)
		commit(db);
	if (db->err.code) {
		roll_back(db);
		db->edition = postgres->stored_edition;
	}
	postgres->stored_edition = db->edition;
	recall_forget(&postgres->recall);
	db->news.lanes = 0;
	buffer_deinit(&db->news.reports);
	pipeline_drop_rows(db);
}

static void *start(struct db *db, const char *sql, const struct value *values, enum yield yield)
{
	recall_heed(&postgres_of(db)->recall, sql);
	return pipeline_start(db, sql, values, yield);
}

static int64_t recall(struct db *db, const char *sql, const struct value *values)
{
	return recall_ask(&postgres_of(db)->recall, db, sql, values);
}

static const struct engine engine = {
	.close = pipeline_reset,
	.begin = begin,
	.is_writing = is_writing,
	.end = end,
	.release_memory = pipeline_drop_rows,
	.script = pipeline_script,
	.start = start,
	.next = pipeline_next,
	.finish = pipeline_finish,
	.changed = pipeline_changed,
	.new_key = pipeline_new_key,
	.recall = recall,
	.column_int = pipeline_int,
	.column_bytes = pipeline_bytes,
	.column_text = pipeline_text,
	.leasing = &postgres_leasing,
};

struct db *postgres_connect(struct node *node, struct error *err)
{
	struct postgres *postgres = malloc(sizeof *postgres);
	if (!postgres) {
		error_no_memory(err);
		return NULL;
	}
	*postgres = (struct postgres){ .pipeline.db = { .engine = &engine, .is_shared = true },
				       .node = node };
	return &postgres->pipeline.db;
}

struct db *postgres_connect_as(struct node *node, int32_t number, struct error *err)
{
	struct db *db = postgres_connect(node, err);
	if (!db)
		return NULL;
	postgres_of(db)->number = number;
	postgres_of(db)->is_presence = true;
	open_wire(db);
	if (!db->err.code)
		return db;
	*err = db->err;
	db_close(db);
	return NULL;
}
