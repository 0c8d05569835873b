// The routes that reprocess and delete crashes.
#include "api/json_body.h"
#include "api/native/jobs.h"
#include "api/native/native.h"
#include "api/native/searching.h"
#include "store/deletion.h"
#include "store/uuid.h"

#include <inttypes.h>

#define MAX_BODY_SIZE (8 * MAX_QUERY_SIZE) // JSON may spend six bytes on one

struct order {
	struct query query;
	struct selection selection;
	int is_dry_run;
	json_int_t at_most;
};

void prepare_batch(struct call *call)
{
	prepare_json(call, MAX_BODY_SIZE, "this route's body");
}

// A misspelt dry_run must not make a run for real.
static bool read_order(struct call *call, bool deletes, struct order *order)
{
	json_t *root = json_body_parse(call->state, call, JSON_REJECT_DUPLICATES);
	json_int_t through = INT64_MAX;
	json_error_t error;
	const char *text = "";
	order->at_most = INT64_MAX;
	if (!root)
		return false;
	if (call->target.parameter_count > 0)
		return respond_problem(
			call->response, 400,
			"this route takes no parameters; put q and dry_run in the body");
	if (json_unpack_ex(root, &error, JSON_STRICT,
			   deletes ? "{s:s, s?b, s?I, s?I}" : "{s?s, s?b}", "q", &text, "dry_run",
			   &order->is_dry_run, "through", &through, "at_most",
			   &order->at_most) != 0)
		return respond_problem(call->response, 400,
				       "%s; send the string q, and perhaps the boolean dry_run%s",
				       error.text,
				       deletes ? " and the integers through and at_most" : "");
	if (through < 0 || order->at_most < 0)
		return respond_problem(call->response, 400,
				       "through and at_most cannot be negative");
	order->selection.through = through;
	if (!search_read_query(call, text, &order->query))
		return false;
	if (deletes && order->query.count == 0)
		return respond_problem(call->response, 400,
				       "the query is empty; to delete every crash, say so with *");
	struct error err;
	return selection_make(call->store, &order->query, &order->selection, &err) ||
	       search_refuse(call, &order->query, &err);
}

static void start(struct call *call, enum batch_kind kind, const struct order *order,
		  const char *warning)
{
	struct batch batch = {
		.kind = kind,
		.query = query_redacted(&order->query),
		.actor = call->access.token.name,
	};
	struct error err;
	if (batch_start(call->store, &order->selection, &batch, &err))
		respond_job(call, 202, &batch, warning ?: order->query.warning);
	else
		respond_error(call->response, &err);
}

void post_reprocess(struct call *call)
{
	struct order order = { 0 };
	if (read_order(call, false, &order))
		start(call, order.is_dry_run ? BATCH_DRY_RUN : BATCH_REPROCESS, &order, NULL);
	bitset_deinit(&order.selection.crashes);
}

static void respond_count(struct call *call, const struct order *order)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_uint(&w, "total", (uint64_t)order->selection.count);
	jw_uint(&w, "through", (uint64_t)order->selection.through);
	jw_uint(&w, "queued", (uint64_t)order->selection.queued);
	search_end(&w, &order->query);
}

static void delete_selection(struct call *call, const struct order *order)
{
	const struct selection *selection = &order->selection;
	if (order->query.doubt)
		respond_problem(call->response, 409, "nothing is erased by this query, because %s",
				order->query.doubt);
	else if (order->is_dry_run)
		respond_count(call, order);
	else if (selection->count > order->at_most)
		respond_problem(call->response, 409,
				"the query now matches %" PRId64
				", and at most %lld were to be erased; "
				"nothing was, so count them again",
				selection->count, order->at_most);
	else
		start(call, BATCH_DELETE, order,
		      selection->queued
			      ? "a query cannot see the annotations of the crashes that are "
				"still queued; delete again once they have been processed"
			      : NULL);
}

void post_delete(struct call *call)
{
	struct order order = { 0 };
	if (read_order(call, true, &order))
		delete_selection(call, &order);
	bitset_deinit(&order.selection.crashes);
}

static void respond_erased(struct call *call, const char *id)
{
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	jw_string(&w, "id", id);
	jw_string(&w, "state", "erased");
	jw_end_object(&w);
}

// It takes no prefix, or a request that is sent twice could erase two crashes.
void delete_crash(struct call *call)
{
	struct bytes text = bytes_of_string(call->captures[0]);
	struct batch purge = { .actor = call->access.token.name };
	struct uuid id;
	struct error err;
	if (!uuid_parse(bytes_from(text, bytes_start_with(text, "bp-") ? 3 : 0), &id))
		respond_problem(call->response, 404,
				"no crash has the id '%.100s'; a deletion takes the whole UUID",
				call->captures[0]);
	else if (!crash_delete_now(call->store, id.text, &purge, &err))
		respond_error(call->response, &err);
	else if (purge.number)
		respond_job(
			call, 202, &purge,
			"the crash is erased, but the catalog's log holds traces of it until this "
			"job ends");
	else
		respond_erased(call, id.text);
}
