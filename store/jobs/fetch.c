#include "store/jobs/fetch.h"

#include "base/http_client.h"
#include "base/log.h"
#include "store/clock.h"
#include "store/fetches.h"
#include "store/jobs/admission.h"
#include "store/string_pack.h"
#include "store/symbol_lookup.h"

#include <poll.h>
#include <strings.h>

#define DOWNLOAD_TIME_FACTOR 10
#define MAX_TRIES 4
#define FIRST_RETRY_DELAY (2 * SECOND) // each is four times the last
// A server that hangs is passed over for this many timeouts, or it would keep every runner from the
// others.
#define REST_FACTOR 4
#define LONG_WAIT (20 * SECOND) // connecting is given up sooner than the timeout

struct errand {
	struct worker *worker;
	const struct fetch_settings *settings;
	struct job *job;
	struct arena arena;
	struct http_client *client;
	struct fetch fetch;
	int64_t later; // when the job is due again, or 0
	bool exists, has_passed_over;

	// For one server.
	const struct upstream *upstream;
	_Atomic int64_t *rest;
	bool is_unwell;
	struct spool download;
	bool is_own_fault; // that the download failed
};

// One file, and how it is known. Just one of the ids is set.
struct order {
	const char *path, *name;
	const char *code_id, *debug_id, *link;
};

static bool is_stopping(const struct errand *errand)
{
	return poll(&(struct pollfd){ errand->worker->cancel_fd, POLLIN, 0 }, 1, 0) > 0;
}

static bool goes_on(void *errand, uint64_t sent)
{
	(void)sent;
	return !is_stopping(errand);
}

static bool take_piece(void *context, struct bytes piece, struct error *err)
{
	struct errand *errand = context;
	errand->is_own_fault = !spool_write(&errand->download, piece, err);
	return !errand->is_own_fault;
}

// OUTCOME_REFUSED is a miss, for which there may be no error. OUTCOME_AGAIN is the server's
// failure.
static enum outcome download(struct errand *errand, const char *path, struct error *err)
{
	long timeout = errand->settings->timeout / SECOND;
	struct http_call call = {
		.url = arena_printf(&errand->arena, "%s%s", errand->upstream->url, path),
		.max_reply_size = errand->worker->store->settings.max_symbol_size,
		.sink = take_piece,
		.stall_seconds = timeout,
		.max_seconds = timeout * DOWNLOAD_TIME_FACTOR,
		.progress = goes_on,
		.context = errand,
	};
	struct http_answer answer;
	if (!http_client_call(errand->client, &call, &answer, err)) {
		if (errand->is_own_fault || is_stopping(errand))
			return OUTCOME_TROUBLE;
		if (err->code != ERR_LIMIT)
			return OUTCOME_AGAIN;
		error_set(err, ERR_LIMIT, "it is larger than --max-symbol-size");
		return OUTCOME_REFUSED;
	}
	if (answer.status == 200)
		return spool_finish(&errand->download, err) ? OUTCOME_DONE : OUTCOME_TROUBLE;
	// A bucket that may not be listed says 403 of what it lacks.
	bool is_miss = answer.status == 404 || answer.status == 403 || answer.status == 410;
	error_set(err, is_miss ? ERR_NONE : ERR_INVALID, "the answer was HTTP %ld", answer.status);
	return answer.status >= 500 || answer.status == 408 || answer.status == 429
		       ? OUTCOME_AGAIN
		       : OUTCOME_REFUSED;
}

static bool fills(const struct admission *admission, const struct order *order)
{
	const struct symbol_file *file = &admission->file;
	if (order->code_id)
		return strcmp(file->code_id ?: "", order->code_id) == 0;
	if (order->debug_id)
		return strcasecmp(file->debug_id ?: "", order->debug_id) == 0;
	pack_each(offer, admission->description.offers)
		if (strcmp(offer, order->link) == 0)
			return true;
	return false;
}

static enum outcome take_download(struct errand *errand, const struct order *order,
				  struct error *err)
{
	struct admission admission = {
		.worker = errand->worker,
		.arena = &errand->arena,
		.name = order->name,
		.upstream = errand->upstream->shown,
		.spool = &errand->download,
	};
	enum outcome outcome = admission_identify(&admission, err);
	if (outcome != OUTCOME_DONE)
		return outcome;
	if (fills(&admission, order))
		return admit(&admission, err);
	error_set(err, ERR_MALFORMED, "it is of another build, %.128s",
		  admission.file.code_id ?: admission.file.debug_id ?: "which has no id");
	return OUTCOME_REFUSED;
}

static void read_fetch(struct db *db, void *context)
{
	struct errand *errand = context;
	errand->exists = fetch_read(db, errand->job->subject, &errand->arena, &errand->fetch);
}

// Fails only for this server's own trouble.
static bool place(struct errand *errand, struct order order, struct error *err)
{
	struct store *store = errand->worker->store;
	const char *server = errand->upstream->shown;
	int64_t start = clock_now();
	if (!errand->is_unwell && start < *errand->rest)
		errand->is_unwell = errand->has_passed_over = true;
	if (errand->is_unwell)
		return true;
	errand->download = spool_in(&store->folder, 0);
	enum outcome outcome = download(errand, order.path, err);
	if (outcome == OUTCOME_AGAIN &&
	    clock_now() - start >= earliest(errand->settings->timeout, LONG_WAIT))
		*errand->rest = clock_now() + REST_FACTOR * errand->settings->timeout;
	if (outcome == OUTCOME_DONE)
		outcome = take_download(errand, &order, err);
	spool_deinit(&errand->download);

	if (outcome == OUTCOME_TROUBLE)
		return false;
	if (outcome == OUTCOME_DONE) {
		meter_tick(&store->meters, METER_FETCH_STORED);
		log_info("fetched %s%s", server, order.path);
		return catalog_read(store->catalog, read_fetch, errand, err);
	}
	meter_tick(&store->meters, err->code ? METER_FETCH_FAILED : METER_FETCH_MISSED);
	if (err->code != ERR_NONE)
		log_warning("cannot use %s%s: %s", server, order.path, err->message);
	errand->is_unwell = outcome == OUTCOME_AGAIN;
	return true;
}

static bool ask_debuginfod(struct errand *errand, struct error *err)
{
	struct arena *arena = &errand->arena;
	const struct fetch *fetch = &errand->fetch;
	const char *id = fetch->wish.build_id, *name = fetch->wish.debug_file ?: id;
	if (!id)
		return true;
	struct order binary = { arena_printf(arena, "/buildid/%s/executable", id), name,
				.code_id = id };
	if (!(fetch->contents & HAS_UNWIND_TABLES) && !place(errand, binary, err))
		return false;
	struct order debug = { arena_printf(arena, "/buildid/%s/debuginfo", id),
			       arena_printf(arena, "%s.debug", name), .code_id = id };
	if (!(fetch->contents & HAS_LINES) && !place(errand, debug, err))
		return false;
	id = fetch->missing_dwz;
	return !is_build_id(id ?: "") ||
	       place(errand,
		     (struct order){ arena_printf(arena, "/buildid/%s/debuginfo", id),
				     arena_printf(arena, "%s.dwz", name),
				     .link = arena_printf(arena, "dwz:%s", id) },
		     err);
}

static bool ask_symbol_server(struct errand *errand, struct error *err)
{
	struct arena *arena = &errand->arena;
	const struct fetch *fetch = &errand->fetch;
	const char *file = fetch->wish.debug_file, *id = fetch->wish.debug_id;
	if (!file || (fetch->contents & HAS_UNWIND_TABLES && fetch->contents & HAS_LINES))
		return true;
	const char *name = sym_file_name(arena, file);
	const char *path =
		arena_printf(arena, "/%s/%s/%s", http_client_escape(errand->client, arena, file),
			     id, http_client_escape(errand->client, arena, name));
	return place(errand, (struct order){ path, name, .debug_id = id }, err);
}

static void begin(struct db *db, void *context)
{
	struct errand *errand = context;
	read_fetch(db, errand);
	errand->later = fetch_begin(db, errand->settings, errand->job->subject);
}

static void end(struct db *db, void *context)
{
	const struct errand *errand = context;
	if (errand->later) {
		queue_postpone(db, errand->job, errand->later);
	} else if (queue_holds_lease(db, errand->job)) {
		// What a server was not asked is no miss.
		fetch_end(db, errand->job->subject,
			  errand->has_passed_over ? 0 : errand->settings->memory);
		queue_finish(db, errand->job);
	}
}

static bool ask_everyone(struct errand *errand, struct error *err)
{
	errand->client = http_client_create(err);
	if (!errand->client)
		return false;
	bool is_answered = true;
	int64_t rested = 0;
	for (size_t i = 0; i < errand->settings->upstream_count; i++) {
		errand->upstream = &errand->settings->upstreams[i];
		errand->rest = &errand->worker->store->upstream_rests[i];
		errand->is_unwell = false;
		if (!(errand->upstream->is_debuginfod ? ask_debuginfod : ask_symbol_server)(errand,
											    err))
			return false;
		is_answered &= !errand->is_unwell;
		if (errand->is_unwell)
			rested = latest(rested, *errand->rest);
	}
	if (!is_answered && ++errand->job->strikes < MAX_TRIES)
		errand->later = latest(rested, clock_now() + (FIRST_RETRY_DELAY
							      << 2 * (errand->job->strikes - 1)));
	return true;
}

enum outcome fetch_job(struct worker *worker, struct job *job, struct error *err)
{
	struct store *store = worker->store;
	struct errand errand = { .worker = worker, .settings = &store->settings.fetch, .job = job };
	bool ok = catalog_write_unsynced(store->catalog, begin, &errand, err) &&
		  (errand.later || !errand.exists || ask_everyone(&errand, err)) &&
		  catalog_write_unsynced(store->catalog, end, &errand, err);
	if (errand.later)
		lane_expect_job(store, LANE_FETCH, errand.later);
	http_client_destroy(errand.client);
	arena_deinit(&errand.arena);
	return ok ? OUTCOME_DONE : OUTCOME_TROUBLE;
}
