#include "store/catalog/postgres/pipeline.h"

#include "store/catalog/postgres/dialect.h"

#include <stdio.h>

#define MAX_AWAITED 512
#define BINARY_RESULTS 1

// A prepared statement has fixed types, so a value that is sometimes NULL makes a second one.
struct statement {
	struct statement *variant;
	int count;
	Oid types[MAX_VALUES];
	char name[16];
	bool is_parsed; // or about to be

	size_t runs; // that are awaited
	PGresult *result;
	int row;
};

static bool fail_on_wire(struct db *db)
{
	struct error err;
	wire_fail(&pipeline_of(db)->wire, &err);
	db_fail(db, &err);
	return false;
}

// Returns false if the connection is lost.
static bool take_result(struct db *db, struct awaited awaited, struct error *err)
{
	struct wire *wire = &pipeline_of(db)->wire;
	struct statement *statement = awaited.statement;
	PGresult *result, *end;
	if (!wire_receive(wire, &result, err))
		return false;
	// After a failure, PostgreSQL passes over the rest.
	bool was_tried = pq.resultStatus(result) != PGRES_PIPELINE_ABORTED;
	bool ok = was_tried && wire_check(result, err);
	if (awaited.only_parses) {
		statement->is_parsed = ok;
		pq.clear(result);
	} else {
		pq.clear(statement->result);
		statement->result = result;
		statement->row = -1;
		statement->runs--;
	}
	if (was_tried && !ok) {
		db_fail(db, err);
		if (err->code == ERR_AWAY)
			return false;
	}
	bool is_open = wire_receive(wire, &end, err);
	pq.clear(end);
	return is_open;
}

void pipeline_drain(struct db *db)
{
	struct pipeline *pipeline = pipeline_of(db);
	struct wire *wire = &pipeline->wire;
	if (pipeline->awaited.count == 0 || !wire->handle)
		return;
	struct error err;
	PGresult *sync = NULL;
	db->round_trips++;
	bool is_open = pq.pipelineSync(wire->handle) || wire_fail(wire, &err);
	vector_each(awaited, &pipeline->awaited)
		is_open = is_open && take_result(db, *awaited, &err);
	pipeline->awaited.count = 0;
	if (!is_open || !wire_receive(wire, &sync, &err) ||
	    (pq.resultStatus(sync) != PGRES_PIPELINE_SYNC && !wire_fail(wire, &err))) {
		db_fail(db, &err);
		wire_close(wire);
	}
	pq.clear(sync);
}

void pipeline_drop_rows(struct db *db)
{
	vector_each(prepared, &db->prepared)
		for (struct statement *each = prepared->statement; each; each = each->variant) {
			if (each->result)
				pq.clear(each->result);
			each->result = NULL;
		}
}

void pipeline_reset(struct db *db)
{
	pipeline_drop_rows(db);
	vector_each(prepared, &db->prepared)
		for (struct statement *next, *each = prepared->statement; each; each = next) {
			next = each->variant;
			free(each);
		}
	db->prepared.count = 0;
	vector_deinit(&pipeline_of(db)->awaited);
	wire_close(&pipeline_of(db)->wire);
}

void pipeline_script(struct db *db, const char *sql)
{
	struct buffer text = { 0 };
	struct error err;
	dialect_script(sql, &text);
	const char *script = buffer_string(&text);
	if (text.failed)
		db_fail_for_memory(db);
	pipeline_drain(db);
	if (!db->err.code && !wire_script(&pipeline_of(db)->wire, script, &err))
		db_fail(db, &err);
	buffer_deinit(&text);
}

// Room is made first: a command that was sent and not listed would take another's result.
static bool await(struct db *db, struct awaited awaited)
{
	if (vector_offer(&pipeline_of(db)->awaited, awaited))
		return true;
	db_fail_for_memory(db);
	return false;
}

static struct statement *choose_variant(struct db *db, void **place,
					const struct parameters *parameters)
{
	size_t size = (size_t)parameters->count * sizeof(Oid);
	for (struct statement *each = *place; each; each = each->variant)
		if (memcmp(each->types, parameters->types, size) == 0)
			return each;
	struct statement *fresh = malloc(sizeof *fresh);
	if (!fresh)
		return NULL;
	*fresh = (struct statement){ .variant = *place, .count = parameters->count };
	memcpy(fresh->types, parameters->types, size);
	snprintf(fresh->name, sizeof fresh->name, "%u", ++pipeline_of(db)->names);
	return *place = fresh;
}

static bool parse(struct db *db, struct statement *statement, const char *sql,
		  const struct parameters *parameters, enum yield yield)
{
	struct buffer text = { 0 };
	dialect_statement(sql, parameters, yield, &text);
	sql = buffer_string(&text);
	if (text.failed)
		db_fail_for_memory(db);
	statement->is_parsed = !text.failed && await(db, (struct awaited){ statement, true }) &&
			       (pq.sendPrepare(pipeline_of(db)->wire.handle, statement->name, sql,
					       parameters->count, parameters->types) ||
				fail_on_wire(db));
	buffer_deinit(&text);
	return statement->is_parsed;
}

static bool run(struct db *db, struct statement *statement, const struct parameters *parameters)
{
	if (!await(db, (struct awaited){ statement, false }))
		return false;
	statement->runs++;
	return pq.sendQueryPrepared(pipeline_of(db)->wire.handle, statement->name,
				    parameters->count, parameters->data, parameters->sizes,
				    parameters->formats, BINARY_RESULTS) ||
	       fail_on_wire(db);
}

void *pipeline_start(struct db *db, const char *sql, const struct value *values, enum yield yield)
{
	void **place = db_place_for(db, sql);
	if (!place)
		return NULL;
	int count = *place ? ((struct statement *)*place)->count : dialect_count_values(sql);
	if (count > MAX_VALUES) {
		error_set(&db->err, ERR_IO, "a statement has too many values");
		return NULL;
	}
	struct parameters parameters;
	struct statement *statement = parameters_init(&parameters, values, count)
					      ? choose_variant(db, place, &parameters)
					      : NULL;
	if (!statement)
		db_fail_for_memory(db);
	bool ok = statement &&
		  (statement->is_parsed || parse(db, statement, sql, &parameters, yield)) &&
		  run(db, statement, &parameters);
	parameters_deinit(&parameters);
	return ok ? statement : NULL;
}

// NULL after a failure.
static struct statement *answered(const struct rows *rows)
{
	struct statement *statement = rows->statement;
	if (statement->runs > 0)
		pipeline_drain(rows->db);
	return rows->db->err.code ? NULL : statement;
}

bool pipeline_next(struct rows *rows)
{
	struct statement *statement = answered(rows);
	if (!statement || statement->row + 1 >= pq.ntuples(statement->result))
		return false;
	statement->row++;
	return true;
}

void pipeline_finish(struct rows *rows)
{
	if (pipeline_of(rows->db)->awaited.count >= MAX_AWAITED)
		pipeline_drain(rows->db);
}

int64_t pipeline_changed(struct rows *rows)
{
	const struct statement *statement = answered(rows);
	return statement ? strtoll(pq.cmdTuples(statement->result), NULL, 10) : 0;
}

int64_t pipeline_new_key(struct rows *rows)
{
	return pipeline_next(rows) ? pipeline_int(rows, 0) : 0;
}

// NULL if the rows have ended, or the column is NULL.
static const struct statement *holder_of(const struct rows *rows, int column)
{
	const struct statement *statement = rows->statement;
	return statement && !pq.getisnull(statement->result, statement->row, column) ? statement
										     : NULL;
}

int64_t pipeline_int(const struct rows *rows, int column)
{
	const struct statement *statement = holder_of(rows, column);
	return statement ? dialect_read_int(statement->result, statement->row, column) : 0;
}

struct bytes pipeline_bytes(const struct rows *rows, int column)
{
	const struct statement *statement = holder_of(rows, column);
	int size = statement ? pq.getlength(statement->result, statement->row, column) : 0;
	return (struct bytes){ size ? (const uint8_t *)pipeline_text(rows, column) : NULL,
			       (size_t)size };
}

const char *pipeline_text(const struct rows *rows, int column)
{
	const struct statement *statement = holder_of(rows, column);
	return statement ? pq.getvalue(statement->result, statement->row, column) : NULL;
}
