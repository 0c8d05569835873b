#include "store/jobs/worker_answers.h"

#include "store/jobs/worker_service.h"

enum question {
	ASK_INDEXES,
	ASK_NAMESAKE,
	ASK_NAMESAKE_WITH_LINES,
};

struct memo_entry {
	uint16_t number; // the server's; 0 if the answer is not kept
	const struct index *indexes[UNSPOOL_MAX_CANDIDATES];
	size_t index_count;
	struct namesake namesake;
};

void memo_clear(struct memo *memo)
{
	interner_deinit(&memo->questions);
	vector_deinit(&memo->entries);
	buffer_deinit(&memo->question);
	arena_deinit(&memo->arena);
	*memo = (struct memo){ 0 };
}

// A question that is new has an empty one. NULL if there is no room for it.
static struct memo_entry *entry_for(struct memo *memo, enum question question, const char *subject)
{
	if (memo->entries.count == MAX_KEPT_ANSWERS || strlen(subject) > MAX_KEY_SIZE)
		return NULL;
	memo->question.size = 0;
	buffer_byte(&memo->question, question);
	buffer_text(&memo->question, subject);
	size_t position = intern(&memo->questions, buffer_bytes(&memo->question));
	if (position == memo->entries.count)
		vector_push(&memo->entries, (struct memo_entry){ 0 });
	bool has_failed = memo->question.failed || memo->questions.failed || memo->entries.failed;
	return has_failed ? NULL : &memo->entries.items[position];
}

static bool recall(struct window *window, const struct memo_entry *entry)
{
	if (!entry->number || window->recall_count == MAX_KEPT_ANSWERS)
		return false;
	window->recalls[window->recall_count++] = entry->number;
	return true;
}

static const struct index *map_index(struct service *service, const struct message *answer,
				     size_t position)
{
	struct error err;
	const struct index *index = index_cache_get(&service->indexes, answer->fds[position], &err);
	if (!index && err.code == ERR_MALFORMED) {
		struct letter letter = { .type = MESSAGE_DAMAGED };
		buffer_uleb(&letter.fields, position);
		service_send(service, &letter);
	} else if (!index) {
		service->lookup_err = err;
	}
	return index;
}

static struct memo_entry ask_for_indexes(struct service *service, const char *key)
{
	struct letter letter = { .type = MESSAGE_FIND, .bulk = bytes_of_string(key) };
	struct message answer = { 0 };
	service_ask(service, &letter, &answer);
	struct memo_entry entry = { .number = (uint16_t)cursor_uleb(&answer.fields) };
	for (size_t i = 0; i < answer.fd_count && i < UNSPOOL_MAX_CANDIDATES; i++) {
		const struct index *index = map_index(service, &answer, i);
		if (index)
			entry.indexes[entry.index_count++] = index;
		else
			entry.number = 0;
	}
	message_deinit(&answer);
	return entry;
}

static size_t find_indexes(void *context, const struct symbol_query *query,
			   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct service *service = context;
	struct memo_entry spare = { 0 };
	struct memo_entry *entry = entry_for(&service->memo, ASK_INDEXES, query->key) ?: &spare;
	if (!recall(service->channel.window, entry))
		*entry = ask_for_indexes(service, query->key);
	for (size_t i = 0; i < entry->index_count; i++)
		candidates[i] = entry->indexes[i];
	return entry->index_count;
}

static struct memo_entry ask_for_namesake(struct service *service, const char *name,
					  bool with_lines)
{
	struct letter letter = { .type = MESSAGE_NAMESAKE, .bulk = bytes_of_string(name) };
	struct message answer = { 0 };
	struct arena *arena = &service->memo.arena;
	buffer_byte(&letter.fields, with_lines);
	service_ask(service, &letter, &answer);
	struct memo_entry entry = { .number = (uint16_t)cursor_uleb(&answer.fields) };
	entry.namesake.code_id = keep_text(&answer.fields, arena);
	entry.namesake.debug_id = keep_text(&answer.fields, arena);
	if (arena->failed) {
		entry.number = 0;
		error_no_memory(&service->lookup_err);
	}
	message_deinit(&answer);
	return entry;
}

static struct namesake find_namesake(void *context, const struct symbol_query *query,
				     const char *name, bool with_lines)
{
	(void)query;
	struct service *service = context;
	enum question question = with_lines ? ASK_NAMESAKE_WITH_LINES : ASK_NAMESAKE;
	struct memo_entry spare = { 0 };
	struct memo_entry *entry = entry_for(&service->memo, question, name) ?: &spare;
	if (!recall(service->channel.window, entry))
		*entry = ask_for_namesake(service, name, with_lines);
	return entry->namesake;
}

struct symbol_source service_symbols(struct service *service)
{
	return (struct symbol_source){ find_indexes, service, find_namesake };
}
