#include "api/native/jobs.h"

#include "api/native/list.h"
#include "api/native/native.h"
#include "store/clock.h"

#include <inttypes.h>

static const char *state_of(const struct batch *batch)
{
	if (batch->is_cancelled)
		return batch->ended ? "cancelled" : "cancelling";
	return batch->ended ? "done" : "running";
}

static void write_counts(struct json_writer *w, const struct batch *batch)
{
	int64_t done = 0;
	for (enum fate fate = 0; fate < FATE_COUNT; fate++)
		done += batch->fates[fate];
	jw_uint(w, "total", (uint64_t)batch->total);
	jw_uint(w, "done", (uint64_t)done);
	jw_uint(w, "skipped", (uint64_t)batch->fates[FATE_SKIPPED]);
	if (batch->kind == BATCH_DELETE) {
		jw_uint(w, "erased", (uint64_t)batch->fates[FATE_CHANGED]);
		return;
	}
	jw_uint(w, "changed", (uint64_t)batch->fates[FATE_CHANGED]);
	jw_uint(w, "unchanged", (uint64_t)batch->fates[FATE_UNCHANGED]);
	jw_uint(w, "failed", (uint64_t)batch->fates[FATE_FAILED]);
	jw_uint(w, "moved", (uint64_t)batch->moved);
}

static void write_summary(struct json_writer *w, const struct batch *batch)
{
	jw_uint(w, "id", (uint64_t)batch->number);
	jw_string(w, "kind", batch->kind == BATCH_DELETE ? "delete" : "reprocess");
	jw_bool(w, "dry_run", batch->kind == BATCH_DRY_RUN);
	jw_string(w, "state", state_of(batch));
	jw_string(w, "query", batch->query);
	jw_string(w, "actor", batch->actor);
	jw_time(w, "created", batch->created / SECOND);
	if (batch->ended)
		jw_time(w, "ended", batch->ended / SECOND);
	else
		jw_null(w, "ended");
	write_counts(w, batch);
}

static void write_moves(struct json_writer *w, const struct batch *batch)
{
	jw_array(w, "moves");
	for (size_t i = 0; i < batch->move_count; i++) {
		const struct move *move = &batch->moves[i];
		jw_object(w, NULL);
		jw_string(w, "product", *move->product ? move->product : NULL);
		jw_string(w, "from", move->from);
		jw_string(w, "to", move->to);
		jw_uint(w, "count", (uint64_t)move->crashes);
		jw_end_object(w);
	}
	jw_end_array(w);
}

void respond_job(struct call *call, int status, const struct batch *batch, const char *warning)
{
	struct json_writer w = respond_json(call->response, status);
	if (status == 202)
		response_header(call->response, "Location", "/api/v1/jobs/%" PRId64, batch->number);
	jw_object(&w, NULL);
	write_summary(&w, batch);
	if (batch->kind != BATCH_DELETE)
		write_moves(&w, batch);
	if (warning)
		jw_string(&w, "warning", warning);
	jw_end_object(&w);
}

static bool read_job(struct call *call, struct batch *batch)
{
	const char *id = call->captures[0];
	struct error err;
	if (strspn(id, "0123456789") < strlen(id) || strlen(id) > 18)
		return respond_problem(call->response, 404,
				       "there is no job '%.100s'; a job's id is a number", id);
	return batch_get(call->store, strtoimax(id, NULL, 10), call->arena, batch, &err) ||
	       respond_error(call->response, &err);
}

void get_job(struct call *call)
{
	struct batch batch = { 0 };
	if (read_job(call, &batch))
		respond_job(call, 200, &batch, NULL);
}

void cancel_job(struct call *call)
{
	struct batch batch = { 0 };
	struct error err;
	if (!read_job(call, &batch))
		return;
	if (batch.kind == BATCH_DELETE && !(call->access.granted & MAY_DELETE))
		respond_problem(call->response, 403, "only an admin token can cancel a deletion");
	else if (batch_cancel(call->store, &batch, call->access.token.name, &err))
		get_job(call);
	else
		respond_error(call->response, &err);
}

void list_jobs(struct call *call)
{
	struct page page;
	struct batch *batches;
	struct error err;
	if (!list_read_page(call, &page))
		return;
	if (!batches_list(call->store, &page, call->arena, &batches, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < page.count; i++) {
		jw_object(&w, NULL);
		write_summary(&w, &batches[i]);
		jw_end_object(&w);
	}
	list_end(&w, &page);
}
