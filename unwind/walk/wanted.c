#include "unwind/walk/wanted.h"

#include "base/text.h"

struct wish_list {
	const struct snapshot *snapshot;
	bool *is_seen; // for each module
	struct wanted_module *items;
	size_t count;
};

static bool is_wanted(const struct module *module)
{
	if (!module->identity.debug_id)
		return false;
	if (!module->index || module->is_rebuilt)
		return true;
	struct index_contents has = unspool_index_contents(module->index);
	return !has.has_unwind_tables || !has.has_lines || unspool_index_warning(module->index, 0);
}

static void consider_stack(struct wish_list *list, const struct stack *stack)
{
	const struct snapshot *s = list->snapshot;
	for (size_t i = 0; i < stack->count && list->count < UNSPOOL_MAX_WANTED; i++) {
		const struct module *module = stack->frames[i].module;
		if (!module || module->is_generated || list->is_seen[module - s->modules.items])
			continue;
		list->is_seen[module - s->modules.items] = true;
		if (is_wanted(module))
			list->items[list->count++] = (struct wanted_module){
				.debug_id = module->identity.debug_id,
				.build_id =
					s->system == SYSTEM_LINUX ? module->identity.code_id : NULL,
				// A core's paths lie in its own bytes, which are unmapped first.
				.debug_file = arena_string(
					s->arena, bytes_of_string(text_base_name(
							  module->debug_file ?: module->path))),
			};
	}
}

const struct wanted_module *wanted_modules(const struct snapshot *s, const struct stack *stacks,
					   size_t *count)
{
	struct wish_list list = {
		.snapshot = s,
		.is_seen = arena_array(s->arena, s->modules.count + 1, sizeof *list.is_seen),
		.items = arena_array(s->arena, UNSPOOL_MAX_WANTED, sizeof *list.items),
	};
	size_t first = s->has_crashing_thread ? s->crashing_thread : 0;
	for (size_t i = 0; i < s->threads.count && list.is_seen && list.items; i++)
		consider_stack(&list, &stacks[(first + i) % s->threads.count]);
	*count = list.count;
	return list.items;
}
