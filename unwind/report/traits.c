#include "unwind/report/traits.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/analysis/crash_reason.h"

#define MAX_FUNCTIONS 128
#define MAX_MODULES 128
#define MAX_LACKING 64
#define MAX_ID_SIZE 128

struct trait_list {
	struct arena *arena;
	VECTOR(struct annotation) traits;
	struct interner seen;
	struct buffer pair;
};

// Returns whether it is new. A trait that has no value is left out.
static bool add_text(struct trait_list *list, const char *key, struct bytes text)
{
	size_t key_size = strlen(key) + 1;
	list->pair.size = 0;
	buffer_append(&list->pair, key, key_size);
	text_append_repaired(&list->pair, utf8_prefix(text, UNSPOOL_MAX_TRAIT_SIZE));
	struct bytes pair =
		utf8_prefix(buffer_bytes(&list->pair), key_size + UNSPOOL_MAX_TRAIT_SIZE);
	return text.size > 0 && intern_is_new(&list->seen, pair) &&
	       vector_push(&list->traits,
			   (struct annotation){
				   key, arena_string(list->arena, bytes_from(pair, key_size)) });
}

static bool add(struct trait_list *list, const char *key, const char *value)
{
	return add_text(list, key, bytes_of_string(value ?: ""));
}

static void add_stack(struct trait_list *list, const struct calls *calls)
{
	for (size_t i = 0, added = 0; i < calls->count && added < MAX_FUNCTIONS; i++)
		if (calls->items[i].is_first)
			added += add(list, "function", calls->items[i].callee->name);

	bool lacks_symbols = false;
	for (size_t i = 0, added = 0; i < calls->count; i++) {
		const struct module *module = calls->items[i].frame->module;
		if (i > 0 && module == calls->items[i - 1].frame->module)
			continue;
		if (module && module->has_frames && added < MAX_MODULES)
			added += add(list, "module", text_base_name(module->path));
		lacks_symbols |= module && module_lacks_symbols(module);
	}
	add(list, "missing_symbols", lacks_symbols ? "true" : "false");
}

static void add_lacking(struct trait_list *list, const struct snapshot *s)
{
	for (size_t i = 0, added = 0; i < s->modules.count && added < MAX_LACKING; i++) {
		const struct module *module = &s->modules.items[i];
		if (module_lacks_symbols(module))
			added += add(list, "lacks",
				     arena_printf(s->arena, "%.*s/%.*s/%s", MAX_ID_SIZE,
						  module->identity.debug_id ?: "", MAX_ID_SIZE,
						  module->identity.code_id ?: "",
						  text_base_name(module->path)));
	}
}

const struct annotation *traits_of(const struct snapshot *s, const struct findings *findings,
				   size_t *count)
{
	struct trait_list list = { .arena = s->arena };
	add_text(&list, "signal", crash_signal(s));
	add(&list, "reason", crash_type(s));
	add(&list, "os", s->os);
	add(&list, "arch", s->cpu_is_unstated ? NULL : s->arch->name);
	if (findings->diagnosis.cause)
		add(&list, "diagnosis", cause_name(findings->diagnosis.cause));
	add_stack(&list, &findings->calls);
	add_lacking(&list, s);

	const struct annotation *traits =
		arena_copy(s->arena, list.traits.items, list.traits.count * sizeof *traits);
	*count = traits ? list.traits.count : 0;
	s->arena->failed |= list.traits.failed || list.seen.failed || list.pair.failed;
	vector_deinit(&list.traits);
	interner_deinit(&list.seen);
	buffer_deinit(&list.pair);
	return traits;
}
