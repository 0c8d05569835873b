#include "clients/cli/local_symbols.h"

#include "base/text.h"
#include "clients/cli/paths.h"
#include "clients/cli/terminal.h"

#define DEBUG_FILES "/usr/lib/debug/.build-id"

// Crashpad names a library without its folder.
static const char *const library_folders[] = {
	"/usr/lib/x86_64-linux-gnu",
	"/usr/lib/aarch64-linux-gnu",
	"/usr/lib64",
	"/usr/lib",
	"/usr/local/lib",
};

// The files of one module.
typedef VECTOR(const struct local_file *) family_list;

void local_symbols_deinit(struct local_symbols *s)
{
	vector_each(cached, &s->open)
		cached_index_close(cached);
	vector_deinit(&s->open);
	vector_deinit(&s->given);
	vector_deinit(&s->answers);
	interner_deinit(&s->questions);
	arena_deinit(&s->arena);
}

static const struct local_file *describe(struct local_symbols *s, const char *path,
					 struct error *err)
{
	struct local_file file;
	if (!local_file_describe(&file, path, &s->arena, err))
		return NULL;
	const struct local_file *kept = arena_copy(&s->arena, &file, sizeof file);
	if (!kept)
		error_no_memory(err);
	return kept;
}

static bool take_in(void *context, const char *path, bool named)
{
	struct local_symbols *s = context;
	struct error err;
	const struct local_file *file = describe(s, path, &err);
	if (file)
		return vector_push(&s->given, file);
	if (named || err.code != ERR_WRONG_KIND)
		complain("%s: %s", path, err.message);
	return !named;
}

bool local_symbols_add(struct local_symbols *s, const char *path)
{
	return visit_files(path, take_in, s);
}

static const char *module_id(const struct local_file *file)
{
	return file->summary.code_id ?: file->summary.debug_id ?: file->path;
}

static bool answers_to(const struct local_file *file, const char *key)
{
	for (size_t i = 0; i < file->summary.key_count; i++)
		if (strcmp(file->summary.keys[i], key) == 0)
			return true;
	return false;
}

// Takes the file if it is of the same module, and not there already.
static void adopt(family_list *family, const struct local_file *file)
{
	if (!file ||
	    (family->count > 0 && strcmp(module_id(file), module_id(family->items[0])) != 0))
		return;
	vector_each(member, family)
		if ((*member)->stamp == file->stamp)
			return;
	vector_push(family, file);
}

static const struct local_file *machine_file(struct local_symbols *s, const char *path,
					     const char *key)
{
	const struct local_file *file = describe(s, path, &(struct error){ 0 });
	return file && (!key || answers_to(file, key)) ? file : NULL;
}

static const struct local_file *machine_binary(struct local_symbols *s,
					       const struct symbol_query *query)
{
	if (!bytes_start_with(bytes_of_string(query->key), "id:"))
		return NULL;
	const struct local_file *file = machine_file(s, query->path, query->key);
	for (size_t i = 0; i < COUNT_OF(library_folders) && !file; i++)
		file = machine_file(s,
				    arena_printf(&s->arena, "%s/%s", library_folders[i],
						 text_base_name(query->path)),
				    query->key);
	return file;
}

static const struct local_file *machine_debug_file(struct local_symbols *s, const char *code_id)
{
	if (!code_id || strlen(code_id) <= 2)
		return NULL;
	return machine_file(
		s, arena_printf(&s->arena, DEBUG_FILES "/%.2s/%s.debug", code_id, code_id + 2),
		NULL);
}

// Releases the list.
static const struct index *open_family(struct local_symbols *s, family_list *family)
{
	struct cached_index cached = { 0 };
	struct error err;
	if (family->count == 0 || family->failed)
		complain("out of memory");
	else if (!cached_index_open(&cached, s->cache_folder, family->items, family->count, &err))
		complain("%s: %s", family->items[0]->path, err.message);
	else if (!vector_push(&s->open, cached))
		cached_index_close(&cached);
	vector_deinit(family);
	return cached.index;
}

// Lists one file of each module that answers to the key. Returns how many.
static size_t find_modules(const struct local_symbols *s, const char *key,
			   const struct local_file *const *own, size_t own_count,
			   const struct local_file *found[UNSPOOL_MAX_CANDIDATES])
{
	size_t count = 0;
	for (size_t i = 0; i < s->given.count + own_count && count < UNSPOOL_MAX_CANDIDATES; i++) {
		const struct local_file *file =
			i < s->given.count ? s->given.items[i] : own[i - s->given.count];
		bool is_new = file && answers_to(file, key);
		for (size_t j = 0; j < count && is_new; j++)
			is_new = strcmp(module_id(found[j]), module_id(file)) != 0;
		if (is_new)
			found[count++] = file;
	}
	return count;
}

static struct local_answer search(struct local_symbols *s, const struct symbol_query *query)
{
	const struct local_file *own[] = { machine_binary(s, query),
					   machine_debug_file(s, query->code_id) };
	const struct local_file *modules[UNSPOOL_MAX_CANDIDATES];
	size_t count = find_modules(s, query->key, own, COUNT_OF(own), modules);
	struct local_answer answer = { 0 };
	for (size_t i = 0; i < count; i++) {
		family_list family = { 0 };
		adopt(&family, modules[i]);
		adopt(&family, own[0]);
		adopt(&family, own[1] ?: machine_debug_file(s, modules[i]->summary.code_id));
		vector_each(file, &s->given)
			adopt(&family, *file);
		const struct index *index = open_family(s, &family);
		if (index)
			answer.indexes[answer.count++] = index;
	}
	return answer;
}

static size_t find(void *context, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct local_symbols *s = context;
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

struct symbol_source local_symbols_source(struct local_symbols *s)
{
	return (struct symbol_source){ find, s };
}

const struct index *local_symbols_open(struct local_symbols *s, const char *path)
{
	struct error err;
	const struct local_file *file = describe(s, path, &err);
	if (!file) {
		complain("%s: %s", path, err.message);
		return NULL;
	}
	family_list family = { 0 };
	adopt(&family, file);
	adopt(&family, machine_debug_file(s, file->summary.code_id));
	return open_family(s, &family);
}
