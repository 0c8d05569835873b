#include "tests/fuzz/shelf.h"

const struct index *shelf_add_index(struct shelf *shelf, struct bytes index, struct error *err)
{
	struct shelved *item = &shelf->items[shelf->count];
	item->bytes = exact_copy(index);
	item->index = unspool_open_index(item->bytes, err);
	if (item->index)
		shelf->count++;
	else
		free_copy(item->bytes);
	return item->index;
}

void shelf_fill(struct shelf *shelf, const struct input *input)
{
	for (const struct input_member *m = input->members; m < input->members + input->count;
	     m++) {
		if (!bytes_start_with(bytes_of_string(m->name), SYMBOLS_PREFIX))
			continue;
		struct object_summary summary;
		struct buffer built = { 0 };
		struct error err;
		const char *name = m->name + strlen(SYMBOLS_PREFIX);
		if (unspool_describe(m->contents, name, &shelf->arena, &summary, &err) &&
		    unspool_build_index(&m->contents, 1, 1, &built, &err)) {
			shelf->items[shelf->count].summary = summary;
			require(shelf_add_index(shelf, buffer_bytes(&built), &err));
		} else {
			require_fair_refusal(&err);
		}
		buffer_deinit(&built);
	}
}

static bool answers_to(const struct shelved *item, const char *key)
{
	for (size_t i = 0; i < item->summary.key_count; i++)
		if (strcmp(item->summary.keys[i], key) == 0)
			return true;
	return item->summary.key_count == 0;
}

static size_t find(void *context, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	const struct shelf *shelf = context;
	size_t count = 0;
	for (size_t i = 0; i < shelf->count && count < UNSPOOL_MAX_CANDIDATES; i++)
		if (answers_to(&shelf->items[i], query->key))
			candidates[count++] = shelf->items[i].index;
	return count;
}

static struct namesake find_namesake(void *context, const struct symbol_query *query,
				     const char *name, bool with_lines)
{
	struct shelf *shelf = context;
	(void)query;
	const char *key = arena_printf(&shelf->arena, "name:%s", name);
	for (const struct shelved *item = shelf->items; item < shelf->items + shelf->count; item++)
		if (answers_to(item, key) &&
		    (!with_lines || unspool_index_contents(item->index).has_lines))
			return (struct namesake){ item->summary.code_id, item->summary.debug_id };
	return (struct namesake){ 0 };
}

struct symbol_source shelf_source(struct shelf *shelf)
{
	return (struct symbol_source){ .find = find, .context = shelf, .namesake = find_namesake };
}

void shelf_deinit(struct shelf *shelf)
{
	for (size_t i = 0; i < shelf->count; i++) {
		unspool_close_index(shelf->items[i].index);
		free_copy(shelf->items[i].bytes);
	}
	arena_deinit(&shelf->arena);
}
