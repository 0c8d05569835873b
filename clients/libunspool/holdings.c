#include "clients/libunspool/holdings.h"

#include "base/file.h"
#include "base/parallel.h"
#include "unwind/objects/identity.h"

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

static void drop_index(struct held_file *file)
{
	unspool_close_index(file->index);
	buffer_deinit(&file->index_bytes);
	file->index = NULL;
	file->failure = NULL;
}

void holdings_deinit(struct holdings *h)
{
	vector_each(file, &h->files) {
		drop_index(*file);
		file_unmap(&(*file)->contents);
	}
	vector_each(list, &h->tied)
		vector_deinit(list);
	vector_deinit(&h->files);
	vector_deinit(&h->tied);
	interner_deinit(&h->ties);
	arena_deinit(&h->arena);
}

// Valid until the next call; NULL if there is no memory.
static held_files *tied_by(struct holdings *h, const char *tie)
{
	uint32_t number = intern(&h->ties, bytes_of_string(tie));
	if (number == h->tied.count)
		vector_push(&h->tied, (held_files){ 0 });
	return !h->ties.failed && number < h->tied.count ? &h->tied.items[number] : NULL;
}

static bool tie_in(struct holdings *h, struct held_file *file, const char *tie)
{
	held_files *list = tied_by(h, tie);
	return list && vector_push(list, file);
}

// Opening a pipe would otherwise wait for a writer.
static bool map_regular_file(const char *path, struct bytes *contents, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return error_from_errno(err, "cannot open the file");
	bool ok = file_map_fd(fd, contents, err);
	close(fd);
	return ok;
}

static struct held_file *keep(struct holdings *h, struct held_file *file, struct error *err)
{
	if (!unspool_describe(file->contents, file->path, &h->arena, &file->summary, err) ||
	    !unspool_inspect(file->contents, &h->arena, &file->summary, err))
		return NULL;
	struct held_file *kept = arena_copy(&h->arena, file, sizeof *file);
	if (kept && vector_push(&h->files, kept))
		return kept;
	error_no_memory(err);
	return NULL;
}

bool holdings_add(struct holdings *h, const char *path, struct error *err)
{
	struct held_file opened = { .path = arena_string(&h->arena, bytes_of_string(path)) };
	if (!map_regular_file(path, &opened.contents, err))
		return false;
	struct held_file *file = keep(h, &opened, err);
	if (!file) {
		file_unmap(&opened.contents);
		return false;
	}
	bool ok = !file->summary.family || tie_in(h, file, file->summary.family);
	for (size_t i = 0; ok && i < file->summary.offers.count; i++)
		ok = tie_in(h, file, file->summary.offers.items[i].id);
	return ok || error_no_memory(err);
}

struct module {
	held_files members;
	struct interner seen; // their addresses
};

static void take(struct module *module, struct held_file *file)
{
	if (intern_u64_is_new(&module->seen, (uintptr_t)file))
		vector_push(&module->members, file);
}

static bool take_tied(struct holdings *h, struct module *module, const char *tie)
{
	const held_files *list = tied_by(h, tie);
	for (size_t i = 0; list && i < list->count; i++)
		take(module, list->items[i]);
	return list != NULL;
}

// The root's family, and whatever any of them links to.
static bool gather(struct holdings *h, struct held_file *root, struct module *module)
{
	take(module, root);
	bool ok = !root->summary.family || take_tied(h, module, root->summary.family);
	for (size_t i = 0; i < module->members.count; i++) { // which grows meanwhile
		struct symbol_links needs = module->members.items[i]->summary.needs;
		for (size_t j = 0; ok && j < needs.count; j++)
			ok = take_tied(h, module, needs.items[j].id);
	}
	return ok && !module->members.failed && !module->seen.failed;
}

static void build_index(struct holdings *h, struct held_file *root, held_files members)
{
	drop_index(root);
	root->member_count = members.count;
	VECTOR(struct bytes) contents = { 0 };
	vector_each(member, &members)
		vector_push(&contents, (*member)->contents);
	struct error err;
	if (contents.failed)
		error_no_memory(&err);
	else if (unspool_build_index(contents.items, contents.count, parallel_width(),
				     &root->index_bytes, &err))
		root->index = unspool_open_index(buffer_bytes(&root->index_bytes), &err);
	if (!root->index)
		root->failure = arena_copy(&h->arena, &err, sizeof err);
	vector_deinit(&contents);
}

// Notes the module's files in `covered`. As files are only ever added, their number tells whether
// the index is current.
static void update_index(struct holdings *h, struct held_file *root, struct interner *covered)
{
	struct module module = { 0 };
	if (gather(h, root, &module) && module.members.count != root->member_count)
		build_index(h, root, module.members);
	vector_each(member, &module.members)
		intern_u64(covered, (uintptr_t)*member);
	vector_deinit(&module.members);
	interner_deinit(&module.seen);
}

typedef bool file_test(const struct held_file *file, const void *wanted);

// One file of each module that has a file which passes, with its index up to date.
static size_t find_roots(struct holdings *h, file_test *passes, const void *wanted,
			 struct held_file **roots, size_t room)
{
	size_t count = 0;
	struct interner covered = { 0 };
	for (enum id_rank rank = 0; rank < ID_RANK_COUNT; rank++) {
		vector_each(file, &h->files) {
			if (count == room || id_rank_of(&(*file)->summary) != rank ||
			    form_is_companion((*file)->summary.form) || !passes(*file, wanted) ||
			    !intern_u64_is_new(&covered, (uintptr_t)*file))
				continue;
			update_index(h, *file, &covered);
			roots[count++] = *file;
		}
	}
	interner_deinit(&covered);
	return count;
}

static bool answers_query(const struct held_file *file, const void *wanted)
{
	const struct symbol_query *query = wanted;
	const struct object_summary *summary = &file->summary;
	bool has_key = false;
	for (size_t i = 0; i < summary->key_count; i++)
		has_key |= strcmp(summary->keys[i], query->key) == 0;
	if (!has_key || !bytes_start_with(bytes_of_string(query->key), "id:"))
		return has_key;
	return identity_matches((struct identity){ query->code_id, query->key + strlen("id:") },
				(struct identity){ summary->code_id, summary->debug_id });
}

static size_t find(void *holdings, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	struct held_file *roots[UNSPOOL_MAX_CANDIDATES];
	size_t root_count = find_roots(holdings, answers_query, query, roots, COUNT_OF(roots));
	size_t count = 0;
	for (size_t i = 0; i < root_count; i++)
		if (roots[i]->index)
			candidates[count++] = roots[i]->index;
	return count;
}

struct symbol_source holdings_source(struct holdings *h)
{
	return (struct symbol_source){ .find = find, .context = h };
}

static bool is_called(const struct held_file *file, const void *name)
{
	const struct object_summary *summary = &file->summary;
	return strcmp(file->path, name) == 0 ||
	       (summary->code_id && strcasecmp(summary->code_id, name) == 0) ||
	       (summary->debug_id && strcasecmp(summary->debug_id, name) == 0);
}

const struct index *holdings_index(struct holdings *h, const char *module, struct error *err)
{
	struct held_file *root;
	if (find_roots(h, is_called, module, &root, 1) == 0) {
		error_set(err, ERR_NOT_FOUND, "no module with this id or path has been added");
		return NULL;
	}
	if (root->failure)
		*err = *root->failure;
	else if (!root->index)
		error_no_memory(err);
	return root->index;
}
