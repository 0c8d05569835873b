#include "store/batches.h"

#include "base/text.h"
#include "store/clock.h"
#include "store/history.h"
#include "store/jobs/lanes.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_RUNNING 64
#define MAX_REMEMBERED 100
#define MAX_MOVES 500

#define BATCH_COLUMNS                                                                       \
	"number, kind, query, actor, created, ended, is_cancelled, total, moved, changed, " \
	"unchanged,"                                                                        \
	" skipped, failed"

static enum lane_id lane_of(const struct batch *batch)
{
	return batch->kind == BATCH_DELETE ? LANE_UPKEEP : LANE_REDO;
}

static void record(struct db *db, const struct batch *batch, const char *actor, const char *action)
{
	char detail[KIB];
	snprintf(detail, sizeof detail, "job %" PRId64 ", %" PRId64 " %s: %.*s", batch->number,
		 batch->total, batch->total == 1 ? "crash" : "crashes",
		 (int)utf8_prefix(bytes_of_string(batch->query), sizeof detail / 2).size,
		 batch->query);
	if (batch->kind != BATCH_DRY_RUN)
		history_add(db,
			    &(struct deed){ .actor = actor, .action = action, .detail = detail });
}

struct start {
	const struct bitset *crashes;
	struct batch *batch;
};

static void check_room(struct db *db, const struct batch *batch)
{
	if (db_int(db, "SELECT count(*) FROM batches WHERE ended IS NULL AND kind = $1",
		   sql_int(batch->kind)) < MAX_RUNNING)
		return;
	struct error err;
	error_set(&err, ERR_CONFLICT, "%d such jobs are running; wait for one, or cancel one",
		  MAX_RUNNING);
	db_fail(db, &err);
}

static void insert_batch(struct db *db, void *context)
{
	const struct start *start = context;
	struct batch *batch = start->batch;
	check_room(db, batch);
	batch->number = db_int(db,
			       "INSERT INTO batches (kind, query, actor, created, total)"
			       " VALUES ($1, $2, $3, $4, $5) RETURNING number",
			       sql_int(batch->kind), sql_text(batch->query), sql_text(batch->actor),
			       sql_int(batch->created), sql_int(batch->total));
	for (size_t word = 0; word < start->crashes->word_count; word++)
		if (start->crashes->words[word])
			db_run(db, "INSERT INTO batch_words VALUES ($1, $2, $3)",
			       sql_int(batch->number), sql_int((int64_t)word),
			       sql_int((int64_t)start->crashes->words[word]));
	queue_add(db, lane_of(batch), JOB_BATCH, batch->number);
	record(db, batch, batch->actor, batch->kind == BATCH_DELETE ? "delete" : "reprocess");
	db_run(db, "DELETE FROM batches WHERE number <= $1 AND ended IS NOT NULL",
	       sql_int(batch->number - MAX_REMEMBERED));
}

bool batch_start(struct store *store, const struct selection *selection, struct batch *batch,
		 struct error *err)
{
	batch->created = clock_now();
	batch->total = selection->count;
	if (!catalog_write(store->catalog, insert_batch,
			   &(struct start){ &selection->crashes, batch }, err))
		return false;
	lane_expect_job(store, lane_of(batch), 0);
	return true;
}

static struct batch batch_from(const struct rows *row, struct arena *arena)
{
	struct batch batch = {
		.number = column_int(row, 0),
		.kind = (enum batch_kind)column_int(row, 1),
		.query = column_copy_text(row, 2, arena),
		.actor = column_copy_text(row, 3, arena),
		.created = column_int(row, 4),
		.ended = column_int(row, 5),
		.is_cancelled = column_int(row, 6),
		.total = column_int(row, 7),
		.moved = column_int(row, 8),
	};
	for (int fate = 0; fate < FATE_COUNT; fate++)
		batch.fates[fate] = column_int(row, 9 + fate);
	return batch;
}

struct reading {
	int64_t number;
	struct page *page;
	struct arena *arena;
	struct batch *batches;
};

static int64_t count_moves(struct db *db, int64_t batch)
{
	return db_int(db, "SELECT count(*) FROM batch_moves WHERE batch = $1", sql_int(batch));
}

static void read_moves(struct db *db, struct batch *batch, struct arena *arena)
{
	size_t count = (size_t)count_moves(db, batch->number);
	batch->moves = db_array(db, arena, count, sizeof *batch->moves);
	struct rows rows = db_query(db,
				    "SELECT product, old_signature, new_signature, crashes"
				    " FROM batch_moves WHERE batch = $1 ORDER BY 4 DESC, 1, 2, 3",
				    sql_int(batch->number));
	while (batch->move_count < count && rows_next(&rows))
		batch->moves[batch->move_count++] = (struct move){
			.product = column_copy_text(&rows, 0, arena),
			.from = column_copy_text(&rows, 1, arena),
			.to = column_copy_text(&rows, 2, arena),
			.crashes = column_int(&rows, 3),
		};
}

static void read_one(struct db *db, void *context)
{
	const struct reading *reading = context;
	struct rows row = db_query(db, "SELECT " BATCH_COLUMNS " FROM batches WHERE number = $1",
				   sql_int(reading->number));
	if (rows_next(&row)) {
		*reading->batches = batch_from(&row, reading->arena);
		read_moves(db, reading->batches, reading->arena);
		return;
	}
	struct error err;
	error_set(&err, ERR_NOT_FOUND, "there is no job %" PRId64 "; the latest %d are remembered",
		  reading->number, MAX_REMEMBERED);
	db_fail(db, &err);
}

bool batch_get(struct store *store, int64_t number, struct arena *arena, struct batch *batch,
	       struct error *err)
{
	struct reading reading = { .number = number, .arena = arena, .batches = batch };
	return catalog_read(store->catalog, read_one, &reading, err);
}

static void read_page(struct db *db, void *context)
{
	struct reading *reading = context;
	struct page *page = reading->page;
	page->total = db_int(db, "SELECT count(*) FROM batches");
	reading->batches = db_array(db, reading->arena, page->limit, sizeof *reading->batches);
	struct rows rows = db_query(
		db, "SELECT " BATCH_COLUMNS " FROM batches WHERE number < $1 ORDER BY number DESC",
		sql_int(page->cursor ?: INT64_MAX));
	while (page->count < page->limit && rows_next(&rows))
		reading->batches[page->count++] = batch_from(&rows, reading->arena);
	if (rows_next(&rows))
		page->next = reading->batches[page->count - 1].number;
}

bool batches_list(struct store *store, struct page *page, struct arena *arena,
		  struct batch **batches, struct error *err)
{
	struct reading reading = { .page = page, .arena = arena };
	bool ok = catalog_read(store->catalog, read_page, &reading, err);
	*batches = reading.batches;
	return ok;
}

struct cancellation {
	const struct batch *batch;
	const char *actor;
};

// A deletion has yet to purge what it has erased, and ends in its own time.
static void cancel(struct db *db, void *context)
{
	const struct cancellation *cancellation = context;
	const struct batch *batch = cancellation->batch;
	if (!db_change(db,
		       "UPDATE batches SET is_cancelled = 1 WHERE number = $1 AND is_cancelled = 0"
		       " AND changed + unchanged + skipped + failed < total",
		       sql_int(batch->number)))
		return;
	record(db, batch, cancellation->actor, "cancel");
	db_run(db, "DELETE FROM batch_words WHERE batch = $1", sql_int(batch->number));
	if (batch->kind == BATCH_DELETE)
		return;
	db_run(db, "DELETE FROM jobs WHERE kind = $1 AND subject >= $2 AND subject < $3",
	       sql_text(JOB_REPROCESS), sql_int(reprocess_subject(batch->number, 0)),
	       sql_int(reprocess_subject(batch->number + 1, 0)));
	batch_end(db, batch->number);
}

bool batch_cancel(struct store *store, const struct batch *batch, const char *actor,
		  struct error *err)
{
	return catalog_write(store->catalog, cancel, &(struct cancellation){ batch, actor }, err);
}

// The newest come first, as they are the ones that people are looking at.
size_t batch_take(struct db *db, int64_t batch, int64_t crashes[BATCH_STEP])
{
	size_t count = 0;
	int64_t word = INT64_MAX;
	struct rows rows = db_query(
		db,
		"SELECT word, bits FROM batch_words WHERE batch = $1 ORDER BY word DESC LIMIT $2",
		sql_int(batch), sql_int(BATCH_STEP));
	while (count + 64 <= BATCH_STEP && rows_next(&rows)) {
		word = column_int(&rows, 0);
		for (uint64_t bits = (uint64_t)column_int(&rows, 1); bits; bits &= bits - 1)
			crashes[count++] = 64 * word + __builtin_ctzll(bits);
	}
	db_run(db, "DELETE FROM batch_words WHERE batch = $1 AND word >= $2", sql_int(batch),
	       sql_int(word));
	return count;
}

void batch_count(struct db *db, int64_t batch, enum fate fate, int64_t crashes)
{
	int64_t more[FATE_COUNT] = { 0 };
	more[fate] = crashes;
	db_run(db,
	       "UPDATE batches SET changed = changed + $2, unchanged = unchanged + $3,"
	       " skipped = skipped + $4, failed = failed + $5 WHERE number = $1",
	       sql_int(batch), sql_int(more[FATE_CHANGED]), sql_int(more[FATE_UNCHANGED]),
	       sql_int(more[FATE_SKIPPED]), sql_int(more[FATE_FAILED]));
	if (db_int(db,
		   "SELECT 1 FROM batches WHERE number = $1 AND kind <> $2"
		   " AND changed + unchanged + skipped + failed = total",
		   sql_int(batch), sql_int(BATCH_DELETE)))
		batch_end(db, batch);
}

void batch_count_move(struct db *db, int64_t batch, const struct move *move)
{
	struct value row[] = { [1] = sql_int(batch),
			       sql_text(move->product),
			       sql_text(move->from),
			       sql_text(move->to),
			       sql_int(move->crashes) };
	rows_finish(db_start(db, "UPDATE batches SET moved = moved + $5 WHERE number = $1", row));
	if (!rows_changed(
		    db_start(db,
			     "UPDATE batch_moves SET crashes = crashes + $5 WHERE batch = $1"
			     " AND product = $2 AND old_signature = $3 AND new_signature = $4",
			     row)) &&
	    count_moves(db, batch) < MAX_MOVES)
		rows_finish(
			db_start(db, "INSERT INTO batch_moves VALUES ($1, $2, $3, $4, $5)", row));
}

void batch_end(struct db *db, int64_t batch)
{
	db_run(db, "UPDATE batches SET ended = $2 WHERE number = $1 AND ended IS NULL",
	       sql_int(batch), sql_int(clock_now()));
	queue_cancel(db, JOB_BATCH, batch);
}

void batches_forget_signatures(struct db *db)
{
	db_run(db, "DELETE FROM batch_moves WHERE NOT EXISTS (SELECT 1 FROM crash_groups g"
		   " WHERE g.product = batch_moves.product"
		   " AND g.signature IN (old_signature, new_signature))");
}
