#include "clients/cli/local_symbols.h"

#include "base/text.h"
#include "clients/cli/gathering.h"
#include "clients/cli/terminal.h"
#include "unwind/objects/identity.h"

#include <pthread.h>

// Crashpad names a library without its folder.
static const char *const library_folders[] = {
	"/usr/lib/x86_64-linux-gnu",
	"/usr/lib/aarch64-linux-gnu",
	"/usr/lib64",
	"/usr/lib",
	"/usr/local/lib",
};

void local_symbols_deinit(struct local_symbols *s)
{
	vector_each(cached, &s->open)
		cached_index_close(cached);
	vector_deinit(&s->open);
	interner_deinit(&s->index_names);
	vector_deinit(&s->answers);
	interner_deinit(&s->questions);
	shelf_deinit(&s->shelf);
	vector_deinit(&s->paths);
}

bool local_symbols_start(struct local_symbols *s, const struct usage *usage)
{
	if (s->max_size)
		s->shelf.max_unpacked_size = options_size(usage, "--max-symbol-size", s->max_size);
	bool ok = true;
	vector_each(path, &s->paths)
		ok &= shelf_add(&s->shelf, *path);
	return ok;
}

static bool answers_to(const struct local_file *file, const char *key)
{
	for (size_t i = 0; file && i < file->summary.key_count; i++)
		if (strcmp(file->summary.keys[i], key) == 0)
			return true;
	return false;
}

// NULL where the snapshot has none.
static const char *debug_id_of(const struct symbol_query *query)
{
	return bytes_start_with(bytes_of_string(query->key), "id:") ? query->key + strlen("id:")
								    : NULL;
}

static bool matches(const struct local_file *file, const struct symbol_query *query)
{
	return answers_to(file, query->key) &&
	       (!debug_id_of(query) ||
		identity_matches(
			(struct identity){ query->code_id, debug_id_of(query) },
			(struct identity){ file->summary.code_id, file->summary.debug_id }));
}

static struct local_file *machine_binary(struct shelf *shelf, const struct symbol_query *query)
{
	if (!debug_id_of(query))
		return NULL;
	struct local_file *file = shelf_file_at(shelf, query->path);
	for (size_t i = 0; i < COUNT_OF(library_folders) && !matches(file, query); i++)
		file = shelf_file_at(shelf, arena_printf(&shelf->arena, "%s/%s", library_folders[i],
							 text_base_name(query->path)));
	return matches(file, query) ? file : NULL;
}

// Sorts files into modules, each of which the caller releases. Returns how many.
static size_t gather_modules(struct shelf *shelf, file_list files, struct local_file *binary,
			     struct gathering modules[UNSPOOL_MAX_CANDIDATES])
{
	size_t count = 0;
	struct interner gathered = { 0 };
	for (enum id_rank rank = 0; rank < ID_RANK_COUNT; rank++) {
		vector_each(file, &files) {
			if (count == UNSPOOL_MAX_CANDIDATES ||
			    id_rank_of(&(*file)->summary) != rank ||
			    form_is_companion((*file)->summary.form) ||
			    !intern_u64_is_new(&gathered, (*file)->stamp))
				continue;
			if (!gather(&modules[count], shelf, *file, binary)) {
				complain("out of memory");
				gathering_deinit(&modules[count]);
				continue;
			}
			vector_each(member, &modules[count].files)
				intern_u64(&gathered, (*member)->stamp);
			count++;
		}
	}
	interner_deinit(&gathered);
	return count;
}

static const struct index *open_module(struct local_symbols *s, const struct gathering *module)
{
	file_list files = module->files;
	uint32_t number = intern_u64(&s->index_names, cached_index_name(files.items, files.count));
	struct error err;
	if (number == s->open.count && vector_push(&s->open, (struct cached_index){ 0 }) &&
	    !cached_index_open(vector_last(&s->open), s->shelf.cache_folder, files.items,
			       files.count, &err))
		complain("%s: %s", files.items[0]->path, err.message);
	return s->index_names.failed || s->open.failed ? NULL : s->open.items[number].index;
}

static struct local_answer search(struct local_symbols *s, const struct symbol_query *query)
{
	struct local_file *binary = machine_binary(&s->shelf, query);
	struct local_file *debug_file = machine_debug_file(&s->shelf, query->code_id);
	file_list found = { 0 };
	vector_each(file, &s->shelf.given)
		if (matches(*file, query))
			vector_push(&found, *file);
	if (binary)
		vector_push(&found, binary);
	if (matches(debug_file, query))
		vector_push(&found, debug_file);

	struct gathering modules[UNSPOOL_MAX_CANDIDATES];
	size_t count = gather_modules(&s->shelf, found, binary, modules);
	struct local_answer answer = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct index *index = open_module(s, &modules[i]);
		if (index)
			answer.indexes[answer.count++] = index;
		gathering_deinit(&modules[i]);
	}
	vector_deinit(&found);
	return answer;
}

static size_t find(struct local_symbols *s, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct buffer question = { 0 };
	buffer_printf(&question, "%s %s %s", query->key, query->code_id ?: "", query->path);
	uint32_t number = intern(&s->questions, buffer_bytes(&question));
	bool failed = question.failed || s->questions.failed;
	buffer_deinit(&question);
	if (!failed && number == s->answers.count)
		vector_push(&s->answers, search(s, query));
	if (failed || number >= s->answers.count)
		return 0;
	const struct local_answer *answer = &s->answers.items[number];
	memcpy(candidates, answer->indexes, sizeof answer->indexes);
	return answer->count;
}

static bool is_other_build(const struct local_file *file, const struct symbol_query *query,
			   bool with_lines)
{
	return file && file->summary.debug_id && !form_is_companion(file->summary.form) &&
	       (file->summary.has_lines || !with_lines) && !matches(file, query);
}

// The very path that crashed counts too: a program is often rebuilt before its crash is read.
static struct namesake namesake(struct local_symbols *s, const struct symbol_query *query,
				const char *name, bool with_lines)
{
	struct arena scratch = { 0 };
	const char *key = key_for_name(&scratch, name);
	const struct local_file *file = NULL;
	vector_each(given, &s->shelf.given)
		if (!file && answers_to(*given, key) && is_other_build(*given, query, with_lines))
			file = *given;
	file = file
		       ?: shelf_file_at(&s->shelf, arena_printf(&scratch, "%s%s", query->path,
								with_lines ? ".debug" : ""));
	arena_deinit(&scratch);
	return is_other_build(file, query, with_lines)
		       ? (struct namesake){ file->summary.code_id, file->summary.debug_id }
		       : (struct namesake){ 0 };
}

// Others wait while an index is built, which has every CPU busy anyway.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static size_t find_in_turn(void *symbols, const struct symbol_query *query,
			   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	pthread_mutex_lock(&turn);
	size_t count = find(symbols, query, candidates);
	pthread_mutex_unlock(&turn);
	return count;
}

static struct namesake namesake_in_turn(void *symbols, const struct symbol_query *query,
					const char *name, bool with_lines)
{
	pthread_mutex_lock(&turn);
	struct namesake found = namesake(symbols, query, name, with_lines);
	pthread_mutex_unlock(&turn);
	return found;
}

struct symbol_source local_symbols_source(struct local_symbols *s)
{
	return (struct symbol_source){ find_in_turn, s, namesake_in_turn };
}

static void complain_of_choice(const char *path, const struct local_file *a,
			       const struct local_file *b)
{
	complain("%s: this holds more than one module, such as %s (%s) and %s (%s); take one out",
		 path, text_base_name(a->path), a->summary.arch, text_base_name(b->path),
		 b->summary.arch);
}

const struct index *local_symbols_open(struct local_symbols *s, const char *path)
{
	size_t first = s->shelf.given.count;
	if (!shelf_add(&s->shelf, path))
		return NULL;
	file_list own = { .count = s->shelf.given.count - first };
	own.items = own.count ? s->shelf.given.items + first : NULL;
	struct gathering modules[UNSPOOL_MAX_CANDIDATES];
	size_t count = gather_modules(&s->shelf, own, NULL, modules);
	const struct index *index = NULL;
	if (count == 1)
		index = open_module(s, &modules[0]);
	else if (count > 1)
		complain_of_choice(path, modules[0].files.items[0], modules[1].files.items[0]);
	else if (own.count > 0)
		complain("%s: a .dwo, a .dwp or a dwz common file only serves a binary; name that, "
			 "and give this with --symbols",
			 path);
	else
		complain("%s: found no symbol file there", path);
	for (size_t i = 0; i < count; i++)
		gathering_deinit(&modules[i]);
	return index;
}
