#include "store/jobs/worker_answers.h"

#include "base/interner.h"
#include "store/jobs/worker_service.h"

enum question {
	ASK_INDEXES,
	ASK_NAMESAKE,
	ASK_NAMESAKE_WITH_LINES,
};

struct memo_entry {
	uint64_t hash;
	enum question question;
	const char *subject;
	size_t number; // the server's

	const struct index *indexes[UNSPOOL_MAX_CANDIDATES];
	size_t index_count;
	struct namesake namesake;
};

void memo_clear(struct memo *memo)
{
	vector_deinit(&memo->entries);
	arena_deinit(&memo->arena);
	*memo = (struct memo){ 0 };
}

static struct memo_entry entry_for(enum question question, const char *subject)
{
	return (struct memo_entry){
		.hash = hash_bytes(bytes_of_string(subject), question),
		.question = question,
		.subject = subject,
	};
}

static bool recall(struct service *service, struct memo_entry *wanted)
{
	vector_each(entry, &service->memo.entries) {
		if (entry->hash == wanted->hash && entry->question == wanted->question &&
		    strcmp(entry->subject, wanted->subject) == 0) {
			service->channel.window->recalled[entry->number - 1] = true;
			*wanted = *entry;
			return true;
		}
	}
	return false;
}

static const char *copy_text(struct arena *arena, const char *text)
{
	return text ? arena_string(arena, bytes_of_string(text)) : NULL;
}

static void keep(struct memo *memo, struct memo_entry entry)
{
	if (entry.number == 0 || entry.number > MAX_KEPT_ANSWERS)
		return;
	entry.subject = copy_text(&memo->arena, entry.subject);
	entry.namesake.code_id = copy_text(&memo->arena, entry.namesake.code_id);
	entry.namesake.debug_id = copy_text(&memo->arena, entry.namesake.debug_id);
	if (!memo->arena.failed)
		vector_push(&memo->entries, entry);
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

static void ask_for_indexes(struct service *service, struct memo_entry *entry)
{
	struct letter letter = { .type = MESSAGE_FIND, .bulk = bytes_of_string(entry->subject) };
	struct message answer = { 0 };
	service_ask(service, &letter, &answer);
	entry->number = cursor_uleb(&answer.fields);
	for (size_t i = 0; i < answer.fd_count && i < UNSPOOL_MAX_CANDIDATES; i++) {
		const struct index *index = map_index(service, &answer, i);
		if (index)
			entry->indexes[entry->index_count++] = index;
	}
	if (entry->index_count == answer.fd_count)
		keep(&service->memo, *entry);
	message_deinit(&answer);
}

static size_t find_indexes(void *service, const struct symbol_query *query,
			   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct memo_entry entry = entry_for(ASK_INDEXES, query->key);
	if (!recall(service, &entry))
		ask_for_indexes(service, &entry);
	for (size_t i = 0; i < entry.index_count; i++)
		candidates[i] = entry.indexes[i];
	return entry.index_count;
}

static void ask_for_namesake(struct service *service, struct memo_entry *entry)
{
	struct letter letter = { .type = MESSAGE_NAMESAKE,
				 .bulk = bytes_of_string(entry->subject) };
	struct message answer = { 0 };
	buffer_byte(&letter.fields, entry->question == ASK_NAMESAKE_WITH_LINES);
	service_ask(service, &letter, &answer);
	entry->number = cursor_uleb(&answer.fields);
	entry->namesake.code_id = keep_text(&answer.fields, &service->arena);
	entry->namesake.debug_id = keep_text(&answer.fields, &service->arena);
	if (!service->arena.failed)
		keep(&service->memo, *entry);
	message_deinit(&answer);
}

static struct namesake find_namesake(void *service, const struct symbol_query *query,
				     const char *name, bool with_lines)
{
	(void)query;
	struct memo_entry entry =
		entry_for(with_lines ? ASK_NAMESAKE_WITH_LINES : ASK_NAMESAKE, name);
	if (!recall(service, &entry))
		ask_for_namesake(service, &entry);
	return entry.namesake;
}

struct symbol_source service_symbols(struct service *service)
{
	return (struct symbol_source){ find_indexes, service, find_namesake };
}
