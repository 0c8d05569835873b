#include "unwind/analysis/calls.h"

#include "base/interner.h"
#include "base/text.h"

struct lister {
	const struct snapshot *snapshot;
	const struct grouping_rules *rules;
	VECTOR(struct call) calls;
	struct interner keys;
	VECTOR(struct callee *) callees; // in the same order
	struct buffer plain, key;
};

// dump_syms makes up names for code that has none: <unknown in app>, <.plt ELF section in app>.
static bool is_real_name(struct bytes name)
{
	return name.size > 0 && !bytes_start_with(name, "<unknown") &&
	       !bytes_start_with(name, "<.") && !bytes_start_with(name, "<name omitted>");
}

static struct callee *callee_of(struct lister *l, const struct frame *frame, struct bytes function)
{
	const struct module *module = frame->module;
	struct arena *arena = l->snapshot->arena;
	l->plain.size = l->key.size = 0;
	if (is_real_name(function))
		unspool_plain_name(&l->plain, function);
	uint64_t where[] = { (uintptr_t)module, l->plain.size ? 0 : frame_address(frame) };
	buffer_append(&l->key, where, sizeof where);
	text_append_repaired(&l->key, buffer_bytes(&l->plain));
	uint32_t number = intern(&l->keys, buffer_bytes(&l->key));
	if (number < l->callees.count)
		return l->callees.items[number];

	struct callee *callee = arena_array(arena, 1, sizeof *callee);
	if (!callee || !vector_push(&l->callees, callee))
		return NULL;
	struct bytes name = utf8_prefix(bytes_from(buffer_bytes(&l->key), sizeof where),
					UNSPOOL_MAX_TRAIT_SIZE);
	struct bytes file = bytes_of_string(module ? text_base_name(module->path) : "");
	callee->name = name.size ? arena_string(arena, name) : NULL;
	callee->rule = rules_match(l->rules, l->snapshot->system, name,
				   bytes_clip(file, 0, UNSPOOL_MAX_TRAIT_SIZE));
	return callee;
}

static void add_call(struct lister *l, const struct frame *frame, struct bytes function,
		     bool is_inlined)
{
	struct callee *callee = callee_of(l, frame, function);
	if (callee && vector_push(&l->calls, (struct call){ callee, frame, is_inlined }))
		callee->call_count++;
}

struct calls calls_of(const struct snapshot *s, const struct stack *stacks,
		      const struct grouping_rules *rules)
{
	const struct stack *stack = &stacks[s->has_crashing_thread ? s->crashing_thread : 0];
	struct lister l = { .snapshot = s, .rules = rules };
	for (size_t i = 0; i < stack->count && l.calls.count + MAX_INLINES < MAX_CALLS; i++) {
		struct symbol symbol;
		frame_symbol(&stack->frames[i], &symbol);
		for (size_t j = 0; j < symbol.inline_count; j++)
			if (is_real_name(symbol.inlines[j].function))
				add_call(&l, &stack->frames[i], symbol.inlines[j].function, true);
		add_call(&l, &stack->frames[i], symbol.place.function, false);
	}

	struct calls calls = { .stack = stack };
	calls.items = arena_copy(s->arena, l.calls.items, l.calls.count * sizeof *calls.items);
	calls.count = calls.items ? l.calls.count : 0;
	s->arena->failed |= l.calls.failed || l.keys.failed || l.callees.failed || l.plain.failed ||
			    l.key.failed;
	vector_deinit(&l.calls);
	interner_deinit(&l.keys);
	vector_deinit(&l.callees);
	buffer_deinit(&l.plain);
	buffer_deinit(&l.key);
	return calls;
}
