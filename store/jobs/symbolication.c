#include "store/jobs/symbolication.h"

#include "store/jobs/index.h"
#include "store/symbol_lookup.h"

#include <unistd.h>

#define ID_KEY "id:"

struct conversation {
	struct worker *worker;
	struct message message;
	bool lacks_index; // of a module that is held

	// For the last question.
	struct arena arena;
	const char *debug_id;
	struct module module;
};

static void read_module(struct db *db, void *context)
{
	struct conversation *talk = context;
	module_read(db, module_by_debug_id(db, talk->debug_id, NULL), &talk->arena, &talk->module);
}

// Leaves `index` at -1 if there is none.
static bool open_index(struct conversation *talk, struct bytes key, int *index, struct error *err)
{
	struct store *store = talk->worker->store;
	arena_deinit(&talk->arena);
	talk->debug_id = arena_string(&talk->arena, bytes_clip(key, strlen(ID_KEY), NAME_MAX));
	if (!catalog_read(store->catalog, read_module, talk, err))
		return false;
	if (!talk->module.number || talk->module.error)
		return true;
	enum outcome outcome = index_open(talk->worker, &talk->module, index, err);
	talk->lacks_index |= outcome == OUTCOME_AGAIN;
	return outcome != OUTCOME_TROUBLE;
}

static enum outcome answer_question(struct conversation *talk, struct error *err)
{
	int index = -1;
	enum outcome outcome = OUTCOME_TROUBLE;
	if (open_index(talk, talk->message.bulk, &index, err)) {
		struct letter answer = { .type = MESSAGE_ANSWER,
					 .fds = { index },
					 .fd_count = index >= 0 };
		outcome = worker_tell(talk->worker, &answer, err);
	} else {
		worker_stop(talk->worker);
	}
	if (index >= 0)
		close(index);
	return outcome;
}

static enum outcome converse(struct conversation *talk, struct bytes request, struct error *err)
{
	struct worker *worker = talk->worker;
	struct message *message = &talk->message;
	enum outcome outcome = worker_ask(
		worker, &(struct letter){ .type = MESSAGE_SYMBOLICATE, .bulk = request }, err);
	while (outcome == OUTCOME_DONE) {
		outcome = worker_listen(worker, message, err);
		if (outcome != OUTCOME_DONE)
			break;
		if (message->type == MESSAGE_FIND) {
			outcome = answer_question(talk, err);
		} else if (message->type == MESSAGE_DAMAGED && talk->module.number) {
			index_discard_damaged(worker->store, talk->module.files_hash);
			talk->lacks_index = true;
		} else {
			return worker_check_reply(worker, message, err);
		}
	}
	return outcome;
}

static enum outcome run_symbolication(struct worker *worker, void *context, struct error *err)
{
	struct symbolication *symbolication = context;
	struct conversation talk = { .worker = worker };
	enum outcome outcome = converse(&talk, symbolication->request, err);
	if (outcome == OUTCOME_REFUSED && err->code == ERR_MALFORMED)
		err->code = ERR_INVALID;
	// A client remembers that a module was not found, so the reply waits for the rebuild.
	if (outcome == OUTCOME_DONE && talk.lacks_index)
		outcome = OUTCOME_AGAIN;
	if (outcome == OUTCOME_DONE)
		symbolication->reply = message_take_bulk(&talk.message);
	message_deinit(&talk.message);
	arena_deinit(&talk.arena);
	return outcome;
}

void symbolication_start(struct store *store, struct symbolication *symbolication,
			 struct completion *completion)
{
	symbolication->task = (struct task){
		.run = run_symbolication,
		.context = symbolication,
		.completion = completion,
	};
	lane_add_task(store, LANE_LOOKUP, &symbolication->task);
}

void symbolication_deinit(struct symbolication *symbolication)
{
	buffer_deinit(&symbolication->reply);
}
