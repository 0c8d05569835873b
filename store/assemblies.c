#include "store/assemblies.h"

#include "store/catalog/queue.h"
#include "store/staging.h"
#include "store/string_pack.h"
#include "store/symbol_sha1s.h"

#include <inttypes.h>

#define MAX_WANTED_CHUNKS 200000 // for each sender
#define FAILURE_TIME (FAILURE_MINUTES * (60 * SECOND))
// Few enough that crashes which share the commit are not kept waiting.
#define CHUNKS_IN_A_STEP 512

struct step {
	struct store *store;
	const struct assembly_order *order;
	struct assembly *start, *end;
	bool has_added;
};

// The chunks are part of it, so that a wrong list does not spoil the right one.
static bool identify(struct assembly *assembly, struct error *err)
{
	struct hasher hasher = { 0 };
	hasher_add_field(&hasher, bytes_of_string(assembly->sha1));
	for (size_t i = 0; i < assembly->chunk_count; i++)
		hasher_add_field(&hasher, bytes_of_string(assembly->chunks[i].sha1));
	return hasher_finish(&hasher, &assembly->id, err);
}

// Sets its state and detail, and returns its number; or 0, and it is waiting.
static int64_t look_up(struct db *db, struct assembly *assembly, struct arena *arena)
{
	struct rows row = db_query(db, "SELECT number, state, detail FROM assemblies WHERE id = $1",
				   sql_text(assembly->id.hex));
	bool exists = rows_next(&row);
	assembly->state = exists ? (enum assembly_state)column_int(&row, 1) : ASSEMBLY_WAITING;
	assembly->detail = exists ? column_copy_text(&row, 2, arena) : NULL;
	return exists ? column_int(&row, 0) : 0;
}

struct held_blob {
	struct assembly *assembly;
	const char *key;
	uint64_t size;
};

struct search {
	const struct step *step;
	VECTOR(struct held_blob) blobs;
};

static void list_blobs(struct db *db, void *context)
{
	struct search *search = context;
	struct arena *arena = search->step->order->arena;
	for (struct assembly *each = search->step->start; each < search->step->end; each++) {
		each->is_damaged = false;
		look_up(db, each, arena);
		if (each->state == ASSEMBLY_RUNNING)
			continue;
		for (struct rows rows = sha1_blobs(db, each->sha1); rows_next(&rows);) {
			each->is_damaged |= column_int(&rows, 2);
			vector_push(&search->blobs,
				    (struct held_blob){ each, column_copy_text(&rows, 0, arena),
							(uint64_t)column_int(&rows, 1) });
		}
	}
}

// This looks at blobs, which no transaction may wait for.
static bool find_damage(const struct step *step, struct error *err)
{
	struct search search = { .step = step };
	bool ok = catalog_read(step->store->catalog, list_blobs, &search, err);
	vector_each(blob, &search.blobs)
		if (ok && !blob_check(step->store, blob->key, blob->size, err)) {
			blob->assembly->is_damaged = true;
			ok = err->code == ERR_NOT_FOUND;
		}
	vector_deinit(&search.blobs);
	return ok;
}

static bool take_held(struct db *db, const struct assembly_order *order, struct assembly *assembly)
{
	int64_t first = assembly->is_damaged ? 0 : sha1_find(db, assembly->sha1);
	if (!first)
		return false;
	for (struct rows files = sha1_files(db, assembly->sha1); rows_next(&files);)
		label_add(db, column_int(&files, 0), order->label);
	assembly->state = ASSEMBLY_HELD;
	assembly->detail = NULL;
	return listed_file_read(db, first, order->arena, &assembly->listed);
}

// Returns whether all are there, and adds up the sizes of those that are.
static bool find_chunks(struct db *db, struct assembly *assembly, uint64_t *size)
{
	bool is_whole = true;
	for (size_t i = 0; i < assembly->chunk_count; i++) {
		struct chunk *chunk = &assembly->chunks[i];
		struct rows row = db_query(db, "SELECT size FROM staged_files WHERE name = $1",
					   sql_text(chunk->sha1));
		chunk->is_missing = !rows_next(&row);
		is_whole &= !chunk->is_missing;
		*size += chunk->is_missing ? 0 : (uint64_t)column_int(&row, 0);
	}
	return is_whole;
}

static int64_t add(struct db *db, const char *sender, const struct assembly *assembly)
{
	int64_t number = db_int(db,
				"INSERT INTO assemblies (id, sender, sha1, chunk_count)"
				" VALUES ($1, $2, $3, $4) RETURNING number",
				sql_text(assembly->id.hex), sql_text(sender),
				sql_text(assembly->sha1), sql_int((int64_t)assembly->chunk_count));
	for (size_t i = 0; i < assembly->chunk_count; i++)
		db_run(db, "INSERT INTO assembly_chunks VALUES ($1, $2, $3)", sql_int(number),
		       sql_int((int64_t)i), sql_text(assembly->chunks[i].sha1));
	return number;
}

// The chunks go at once, unless another assembly wants them.
static void release_chunks(struct db *db, int64_t number)
{
	db_run(db,
	       "UPDATE staged_files SET expires = $2"
	       " WHERE name IN (SELECT chunk FROM assembly_chunks WHERE assembly = $1)",
	       sql_int(number), sql_int(LONG_AGO));
	db_run(db, "DELETE FROM assembly_chunks WHERE assembly = $1", sql_int(number));
}

// One that runs has been promised, and so has no end. One that is held is found by its SHA-1.
static void save_state(struct db *db, int64_t number, const struct assembly *assembly)
{
	enum assembly_state state = assembly->state;
	if (state != ASSEMBLY_WAITING && state != ASSEMBLY_RUNNING)
		release_chunks(db, number);
	int64_t expires = clock_now() + (state == ASSEMBLY_FAILED ? FAILURE_TIME : STAGING_TIME);
	if (state == ASSEMBLY_HELD)
		db_run(db, "DELETE FROM assemblies WHERE number = $1", sql_int(number));
	else
		db_run(db,
		       "UPDATE assemblies SET state = $2, detail = $3, expires = $4 WHERE number = "
		       "$1",
		       sql_int(number), sql_int(state), sql_text(assembly->detail),
		       state == ASSEMBLY_RUNNING ? sql_null() : sql_int(expires));
}

static void advance(struct db *db, struct step *step, struct assembly *assembly)
{
	const struct assembly_order *order = step->order;
	int64_t number = look_up(db, assembly, order->arena);
	if (assembly->state == ASSEMBLY_RUNNING)
		return;
	if (take_held(db, order, assembly)) {
		if (number)
			save_state(db, number, assembly);
		return;
	}
	if (assembly->state != ASSEMBLY_WAITING)
		return;

	step->has_added |= !number;
	number = number ?: add(db, order->sender, assembly);
	uint64_t size = 0, max_size = step->store->settings.max_symbol_size;
	bool is_whole = find_chunks(db, assembly, &size);
	if (size > max_size) {
		assembly->state = ASSEMBLY_FAILED;
		assembly->detail = arena_printf(order->arena,
						"a symbol file may be at most %" PRIu64
						" bytes; to send a larger one, raise the server's "
						"--max-symbol-size",
						max_size);
	} else if (is_whole) {
		assembly->state = ASSEMBLY_RUNNING;
		db_run(db, "UPDATE assemblies SET name = $2, product = $3 WHERE number = $1",
		       sql_int(number), sql_text(assembly->name), sql_text(order->label.product));
		queue_add(db, LANE_INDEX, JOB_ASSEMBLE, number);
	}
	save_state(db, number, assembly);
}

static void take_step(struct db *db, void *context)
{
	struct step *step = context;
	step->has_added = false;
	for (struct assembly *assembly = step->start; assembly < step->end; assembly++)
		advance(db, step, assembly);
	if (step->has_added &&
	    db_int(db, "SELECT sum(chunk_count) FROM assemblies WHERE sender = $1",
		   sql_text(step->order->sender)) > MAX_WANTED_CHUNKS) {
		struct error err;
		error_set(
			&err, ERR_FULL,
			"a token's unfinished uploads may name %d chunks; send fewer files at once",
			MAX_WANTED_CHUNKS);
		db_fail(db, &err);
	}
	staging_schedule(db);
}

bool assemblies_advance(struct store *store, const struct assembly_order *order, struct error *err)
{
	struct step step = { .store = store, .order = order, .end = order->assemblies };
	while (step.end < order->assemblies + order->count) {
		step.start = step.end;
		for (size_t chunks = 0;
		     chunks < CHUNKS_IN_A_STEP && step.end < order->assemblies + order->count;
		     chunks += step.end++->chunk_count)
			if (!identify(step.end, err))
				return false;
		if (!find_damage(&step, err) ||
		    !catalog_write(store->catalog, take_step, &step, err))
			return false;
		staging_wake(store);
	}
	return true;
}

struct bytes assembly_read(struct db *db, int64_t number, struct arena *arena,
			   struct assembly *assembly, struct label *label)
{
	struct rows rows = db_query(
		db, "SELECT sha1, name, product FROM assemblies WHERE number = $1 AND state = $2",
		sql_int(number), sql_int(ASSEMBLY_RUNNING));
	if (!rows_next(&rows))
		return (struct bytes){ 0 };
	assembly->sha1 = column_copy_text(&rows, 0, arena);
	assembly->name = column_copy_text(&rows, 1, arena);
	label->product = column_copy_text(&rows, 2, arena);
	struct buffer pack = { 0 };
	rows = db_query(db,
			"SELECT chunk FROM assembly_chunks WHERE assembly = $1 ORDER BY ordinal",
			sql_int(number));
	while (rows_next(&rows))
		pack_string(&pack, column_text(&rows, 0) ?: "");
	return pack_keep(&pack, arena);
}

void assembly_settle(struct db *db, int64_t number, const struct assembly *assembly)
{
	queue_cancel(db, JOB_ASSEMBLE, number);
	if (db_int(db, "SELECT 1 FROM assemblies WHERE number = $1 AND state = $2", sql_int(number),
		   sql_int(ASSEMBLY_RUNNING)))
		save_state(db, number, assembly);
	staging_schedule(db);
}
