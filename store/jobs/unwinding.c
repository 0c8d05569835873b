#include "store/jobs/unwinding.h"

#include "base/log.h"
#include "store/clock.h"
#include "store/jobs/index.h"
#include "store/symbol_use.h"
#include "unwind/include/engine.h"

#include <unistd.h>

// Past this or MAX_KEY_SIZE, a key is told that nothing is held, and is not recorded.
#define MAX_LOOKUPS 2048

_Static_assert(MAX_REPLY_SIZE >= 2 * UNSPOOL_MAX_REPORT_SIZE,
	       "a reply has a report and its summary");
_Static_assert(MAX_CANDIDATES == UNSPOOL_MAX_CANDIDATES, "an answer fills the engine's list");

#define MAX_PASSES 4 // of one crash, while its indexes keep changing

struct conversation {
	struct worker *worker;
	struct unwinding *unwinding;
	struct bytes key;	     // NULL if it was past a limit
	struct answer answer;	     // to that key; in the end, just the candidates that were sent
	struct symbol_file namesake; // of its first candidate, if the key asked for one
	VECTOR(int64_t) missing;     // modules that have no current index
};

static void read_answer(struct db *db, void *context)
{
	struct conversation *talk = context;
	symbols_answer(db, talk->key, &talk->answer);
	if (talk->answer.hash && talk->unwinding->is_a_use)
		key_note_use(db, talk->key);
	if (talk->answer.count > 0 && bytes_start_with(talk->key, ANY_PREFIX))
		talk->namesake = module_sample(db, talk->answer.candidates[0].module,
					       &talk->unwinding->arena);
}

static bool look_up(struct conversation *talk, struct bytes key, struct error *err)
{
	struct unwinding *unwinding = talk->unwinding;
	talk->key = (struct bytes){ 0 };
	talk->answer.count = 0;
	talk->namesake = (struct symbol_file){ 0 };
	if (key.size > MAX_KEY_SIZE || unwinding->lookups.count == MAX_LOOKUPS)
		return true;
	talk->key = (struct bytes){ arena_copy(&unwinding->arena, key.data, key.size), key.size };
	if (!talk->key.data)
		return error_no_memory(err);
	return catalog_read(talk->worker->store->catalog, read_answer, talk, err) &&
	       (vector_push(&unwinding->lookups, (struct lookup){ talk->key, talk->answer.hash }) ||
		error_no_memory(err));
}

// The worker knows by the descriptor whether it has the file mapped.
static bool open_indexes(struct conversation *talk, struct letter *letter, struct error *err)
{
	struct answer *answer = &talk->answer;
	for (size_t i = 0; i < answer->count; i++) {
		struct candidate candidate = answer->candidates[i];
		int fd = -1;
		if (!candidate.is_outdated &&
		    !index_open_file(talk->worker, candidate.files_hash, &fd, err) &&
		    err->code != ERR_NOT_FOUND)
			return false;
		if (fd < 0) {
			vector_push(&talk->missing, candidate.module);
			continue;
		}
		answer->candidates[letter->fd_count] = candidate;
		letter->fds[letter->fd_count++] = fd;
	}
	answer->count = letter->fd_count;
	return true;
}

static void put_number(struct conversation *talk, struct letter *letter)
{
	bool may_be_kept = talk->key.data && talk->missing.count == 0 && !talk->missing.failed;
	buffer_uleb(&letter->fields, may_be_kept ? answers_keep(&talk->worker->answers, talk->key,
								&talk->answer, letter->fds)
						 : 0);
}

static enum outcome answer_question(struct conversation *talk, struct bytes key, struct error *err)
{
	struct letter letter = { .type = MESSAGE_ANSWER };
	enum outcome outcome = OUTCOME_TROUBLE;
	if (look_up(talk, key, err) && open_indexes(talk, &letter, err)) {
		put_number(talk, &letter);
		outcome = worker_tell(talk->worker, &letter, err);
	} else {
		worker_stop(talk->worker);
	}
	for (size_t i = 0; i < letter.fd_count; i++)
		close(letter.fds[i]);
	return outcome;
}

static enum outcome answer_namesake(struct conversation *talk, struct message *question,
				    struct error *err)
{
	struct bytes name = question->bulk;
	const char *key =
		arena_printf(&talk->unwinding->arena, "%sname:%.*s",
			     cursor_u8(&question->fields) ? ANY_WITH_LINES_PREFIX : ANY_PREFIX,
			     (int)min_u64(name.size, NAME_MAX), name.data);
	if (!look_up(talk, bytes_of_string(key), err)) {
		worker_stop(talk->worker);
		return OUTCOME_TROUBLE;
	}
	talk->answer.count = 0;
	struct letter letter = { .type = MESSAGE_ANSWER };
	put_number(talk, &letter);
	put_text(&letter.fields, talk->namesake.code_id);
	put_text(&letter.fields, talk->namesake.debug_id);
	return worker_tell(talk->worker, &letter, err);
}

static void drop_damaged(struct conversation *talk, uint64_t position)
{
	if (position >= talk->answer.count)
		return;
	const struct candidate *candidate = &talk->answer.candidates[position];
	index_discard_damaged(talk->worker->store, candidate->files_hash);
	vector_push(&talk->missing, candidate->module);
}

static void read_summary(struct message *reply, struct report *report)
{
	struct cursor *fields = &reply->fields;
	report->packed = reply->bulk;
	if (content_unpacked_size(report->packed) > MAX_REPLY_SIZE)
		cursor_fail(fields);
	if (__builtin_mul_overflow(cursor_sleb(fields), SECOND, &report->crashed_at))
		cursor_fail(fields);
	report->is_damaged = cursor_u8(fields);
	report->signature = take_text(fields);
	report->product = take_text(fields);
	report->version = take_text(fields);
	report->install_id = take_text(fields);
	report->report_id = take_text(fields);
	report->annotation_keys = take_bytes(fields);
	report->traits = take_bytes(fields);
	report->annotations = take_bytes(fields);
}

static enum outcome read_report(struct worker *worker, struct unwinding *unwinding,
				struct error *err)
{
	struct cursor *fields = &unwinding->reply.fields;
	if (unwinding->is_for_storing)
		read_summary(&unwinding->reply, &unwinding->report);
	while (cursor_more(fields)) {
		struct wish wish = { .debug_id = take_text(fields) };
		wish.build_id = take_text(fields);
		wish.debug_file = take_text(fields);
		wishes_add(&unwinding->wishes, wish);
	}
	enum outcome outcome = worker_check_reply(worker, &unwinding->reply, err);
	if (outcome != OUTCOME_DONE)
		unwinding->report = (struct report){ 0 };
	return outcome;
}

static void read_labels(struct unwinding *unwinding, struct cursor *fields)
{
	unwinding->report.product = keep_text(fields, &unwinding->arena);
	unwinding->report.version = keep_text(fields, &unwinding->arena);
	unwinding->report.install_id = keep_text(fields, &unwinding->arena);
}

// One that is in a file goes as the next descriptor.
static void put_attachment(struct letter *request, const struct original_attachment *attachment)
{
	const struct content *content = &attachment->content;
	put_text(&request->fields, attachment->name);
	buffer_byte(&request->fields, content->in_file);
	if (content->in_file)
		request->fds[request->fd_count++] = content->fd;
	else
		put_bytes(&request->fields, buffer_bytes(&content->memory));
}

static enum outcome send_snapshot(struct worker *worker, struct unwinding *unwinding,
				  struct error *err)
{
	if (!worker_prepare(worker, err))
		return OUTCOME_TROUBLE;
	const struct original *original = unwinding->original;
	const struct content *snapshot = &original->snapshot;
	struct letter request = {
		.type = MESSAGE_PROCESS,
		.bulk = buffer_bytes(&snapshot->memory),
		.may_use_window = true,
		.fds = { snapshot->fd },
		.fd_count = snapshot->in_file,
	};
	buffer_byte(&request.fields, unwinding->is_for_storing);
	buffer_byte(&request.fields, answers_begin(&worker->answers, worker->store->catalog,
						   worker->channel.window));
	unwinding->edition = worker->answers.edition;
	buffer_byte(&request.fields, snapshot->in_file);
	buffer_uleb(&request.fields, (uint64_t)(original->received / SECOND));
	// A limit that has been lowered since is no reason to refuse what was accepted.
	buffer_uleb(&request.fields,
		    max_u64(worker->store->settings.max_crash_size, content_size(snapshot)));
	put_bytes(&request.fields, original->annotations);
	put_bytes(&request.fields, original->warnings);
	put_text(&request.fields, original->pinned_product);
	for (size_t i = 0; i < original->attachment_count; i++)
		put_attachment(&request, &original->attachments[i]);
	return worker_tell(worker, &request, err);
}

static enum outcome converse(struct conversation *talk, struct error *err)
{
	struct message *message = &talk->unwinding->reply;
	enum outcome outcome = send_snapshot(talk->worker, talk->unwinding, err);
	while (outcome == OUTCOME_DONE) {
		outcome = worker_listen(talk->worker, message, err);
		if (outcome != OUTCOME_DONE)
			break;
		if (message->type == MESSAGE_FIND)
			outcome = answer_question(talk, message->bulk, err);
		else if (message->type == MESSAGE_NAMESAKE)
			outcome = answer_namesake(talk, message, err);
		else if (message->type == MESSAGE_DAMAGED)
			drop_damaged(talk, cursor_uleb(&message->fields));
		else if (message->type == MESSAGE_LABELS)
			read_labels(talk->unwinding, &message->fields);
		else
			return read_report(talk->worker, talk->unwinding, err);
	}
	return outcome;
}

// Whether it came out as it would have if the worker had kept no answers. An index that is cut
// short under a worker kills it, and that is no fault of the crash.
static bool recall_was_sound(struct worker *worker, struct unwinding *unwinding,
			     enum outcome outcome)
{
	// One that was written over meanwhile gives a wrong report, which must not be stored.
	bool may_trust = outcome == OUTCOME_DONE && !unwinding->is_for_storing;
	int64_t since = may_trust ? unwinding->original->received : NEVER;
	return answers_collect(&worker->answers, worker->store, worker->channel.window, since,
			       &unwinding->arena, &unwinding->lookups) &&
	       (unwinding->lookups.count < MAX_LOOKUPS || worker->answers.old_count == 0);
}

static void queue_rebuilds(struct db *db, void *context)
{
	const struct conversation *talk = context;
	vector_each(module, &talk->missing)
		queue_add(db, LANE_INDEX, JOB_INDEX, *module);
}

enum outcome unwinding_run(struct worker *worker, struct unwinding *unwinding, struct error *err)
{
	unwinding_deinit(unwinding);
	struct conversation talk = { .worker = worker, .unwinding = unwinding };
	enum outcome outcome = converse(&talk, err);
	for (int passes = 1; passes < MAX_PASSES && outcome != OUTCOME_TROUBLE &&
			     !recall_was_sound(worker, unwinding, outcome);
	     passes++) {
		answers_forget(&worker->answers);
		unwinding_deinit(unwinding);
		outcome = converse(&talk, err);
	}
	// A report made without an index that is held would be wrong, so it waits for the rebuild.
	if (outcome == OUTCOME_DONE && (talk.missing.count > 0 || talk.missing.failed)) {
		bool queued =
			catalog_write_unsynced(worker->store->catalog, queue_rebuilds, &talk, err);
		lane_expect_job(worker->store, LANE_INDEX, 0);
		outcome = queued ? OUTCOME_AGAIN : OUTCOME_TROUBLE;
	}
	vector_deinit(&talk.missing);
	return outcome;
}

struct wishing {
	struct store *store;
	const struct wishes *wishes;
	bool is_new;
};

static void save_wishes(struct db *db, void *context)
{
	struct wishing *wishing = context;
	wishing->is_new = fetches_queue(db, &wishing->store->settings.fetch, 0, wishing->wishes);
}

// This report does without what is fetched for it, and the next one gains.
static enum outcome run_for_request(struct worker *worker, void *context, struct error *err)
{
	struct store *store = worker->store;
	struct unwinding *unwinding = context;
	struct wishing wishing = { .store = store, .wishes = &unwinding->wishes };
	enum outcome outcome = unwinding_run(worker, unwinding, err);
	if (outcome == OUTCOME_DONE && store->settings.fetch.upstream_count > 0 &&
	    unwinding->wishes.count > 0 &&
	    catalog_write_unsynced(store->catalog, save_wishes, &wishing, err) && wishing.is_new)
		lane_expect_job(store, LANE_FETCH, 0);
	return outcome;
}

void unwinding_start(struct store *store, struct unwinding *unwinding,
		     struct completion *completion)
{
	unwinding->is_a_use = true;
	unwinding->task = (struct task){
		.run = run_for_request,
		.context = unwinding,
		.completion = completion,
	};
	lane_add_task(store, LANE_LIVE, &unwinding->task);
}

struct buffer unwinding_take_json(struct unwinding *unwinding)
{
	return message_take_bulk(&unwinding->reply);
}

void unwinding_deinit(struct unwinding *unwinding)
{
	vector_deinit(&unwinding->lookups);
	unwinding->wishes.count = 0;
	unwinding->report = (struct report){ 0 };
	message_deinit(&unwinding->reply);
	arena_deinit(&unwinding->arena);
}
