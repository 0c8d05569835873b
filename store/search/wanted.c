#include "store/search/wanted.h"

#include "base/interner.h"
#include "store/search/entries.h"
#include "store/search/filter.h"
#include "store/search/postings.h"
#include "store/search/shapes.h"
#include "store/string_pack.h"

struct need {
	uint32_t number; // among the interned
	int64_t crashes, crashing_threads;
};

struct gathering {
	struct bitset lacking;
	struct counter shapes;
	struct interner modules;
	VECTOR(struct need) needs;
};

static bool count_shape(void *context, const struct hit *hit)
{
	struct gathering *g = context;
	if (bitset_has(&g->lacking, hit->shape))
		counter_add(&g->shapes, hit->shape, 1);
	return true;
}

static bool has_module(struct bytes traits, struct bytes name)
{
	for (const char *key; (key = pack_next(&traits));)
		if (bytes_equal(bytes_of_string(pack_next(&traits) ?: ""), name) &&
		    strcmp(key, "module") == 0)
			return true;
	return false;
}

static void count_needs(struct gathering *g, struct bytes traits, int64_t crashes)
{
	struct bytes rest = traits;
	for (const char *key; (key = pack_next(&rest));) {
		struct bytes value = bytes_of_string(pack_next(&rest) ?: "");
		if (strcmp(key, LACKS) != 0)
			continue;
		uint32_t number = intern(&g->modules, value);
		if (number == g->needs.count)
			vector_push(&g->needs, (struct need){ .number = number });
		if (number >= g->needs.count)
			return;
		bytes_take_until(&value, '/');
		bytes_take_until(&value, '/');
		g->needs.items[number].crashes += crashes;
		g->needs.items[number].crashing_threads += has_module(traits, value) ? crashes : 0;
	}
}

static int most_wanted_first(const void *left, const void *right)
{
	const struct need *a = left, *b = right;
	return COMPARE(b->crashes, a->crashes) ?:
	       COMPARE(b->crashing_threads, a->crashing_threads) ?: COMPARE(a->number, b->number);
}

static const char *take_id(struct bytes *text, struct arena *arena)
{
	struct bytes id = bytes_take_until(text, '/');
	return id.size ? arena_string(arena, id) : NULL;
}

static void fill_page(struct db *db, struct wanted_list *list, const struct gathering *g)
{
	struct page *page = &list->page;
	struct arena *arena = list->query->arena;
	page->total = (int64_t)g->needs.count;
	list->modules = db_array(db, arena, page->limit, sizeof *list->modules);
	int64_t at = page->cursor;
	for (; list->modules && at < page->total && page->count < page->limit; at++) {
		const struct need *need = &g->needs.items[at];
		struct bytes text = interned(&g->modules, need->number);
		struct lacking_module *module = &list->modules[page->count++];
		module->debug_id = take_id(&text, arena);
		module->code_id = take_id(&text, arena);
		module->name = arena_string(arena, text);
		module->crashes = need->crashes;
		module->crashing_threads = need->crashing_threads;
	}
	page->next = at < page->total ? at : 0;
}

void wanted_list_read(struct db *db, void *context)
{
	struct wanted_list *list = context;
	struct gathering g = { 0 };
	struct filter filter;
	filter_init(&filter, db, list->query);
	postings_find(db, TERM_TRAIT, bytes_of_string(LACKS), bytes_of_string("\xff"), &g.lacking);
	warn_of_partial_entries(db, list->query);
	filter_scan_kept(&filter, count_shape, &g);
	counter_each(shape, &g.shapes)
		count_needs(&g, shape_traits(db, (int64_t)shape->key), shape->count);
	vector_sort(&g.needs, most_wanted_first);
	if (g.shapes.failed || g.modules.failed || g.needs.failed)
		db_fail_for_memory(db);
	else
		fill_page(db, list, &g);
	bitset_deinit(&g.lacking);
	counter_deinit(&g.shapes);
	interner_deinit(&g.modules);
	vector_deinit(&g.needs);
	filter_deinit(&filter);
}
