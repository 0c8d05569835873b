#include "unwind/analysis/calls.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/analysis/traces.h"
#include "unwind/jit/names.h"

#define MAX_INNER_CALLS 4096 // past these, only the outermost frames are listed
#define MAX_CALLS (MAX_INNER_CALLS + 1024)

#define LISTED_BITS 7

// Where the calls of a frame lie in the list.
struct listed_calls {
	uint32_t first, count;
};

struct lister {
	const struct snapshot *snapshot;
	const struct grouping_rules *rules;
	VECTOR(struct call) calls;
	struct interner keys;
	VECTOR(struct callee *) callees; // in the same order
	struct buffer plain, key;
	struct arena names;			      // of the frame at hand
	struct listed_calls listed[1 << LISTED_BITS]; // a cache, by pc
	size_t trace_count;
	bool has_suspect;
};

bool module_is_libstdcxx(const struct module *module)
{
	return module &&
	       bytes_start_with(bytes_of_string(text_base_name(module->path)), "libstdc++");
}

bool function_name_is_real(struct bytes name)
{
	return name.size > 0 && !bytes_start_with(name, "<unknown") &&
	       !bytes_start_with(name, "<.") && !bytes_start_with(name, "<name omitted>");
}

static struct callee *callee_of(struct lister *l, const struct frame *frame,
				const struct place *place)
{
	const struct module *module = frame->module;
	struct bytes function = place->function;
	struct arena *arena = l->snapshot->arena;
	l->plain.size = l->key.size = 0;
	// One function may have been compiled several times over.
	bool is_generated = module_is_generated(module);
	if (is_generated) {
		jit_name_append_stable(&l->key, place);
		function = buffer_bytes(&l->key);
	}
	if (function_name_is_real(function))
		unspool_plain_name(&l->plain, function);
	l->key.size = 0;
	uint64_t where[] = { is_generated ? 1 : (uintptr_t)module,
			     l->plain.size ? 0 : frame_address(frame) };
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
	callee->name = name.size ? arena_string(arena, name) : NULL;
	enum system system = l->snapshot->system;
	uint64_t steps = 0; // MAX_CALLS bounds them
	callee->function_rule = rules_match_function(l->rules, system, name, &steps);
	callee->rule = rule_that_decides(callee->function_rule,
					 rules_match_module(l->rules, system, module, &steps));
	return callee;
}

static void add_call(struct lister *l, struct call call)
{
	call.is_first = call.callee && call.callee->call_count == 0;
	if (!call.callee || !vector_push(&l->calls, call))
		return;
	call.callee->call_count++;
	l->has_suspect |= call_is_suspect(&call);
}

static void add_function(struct lister *l, const struct frame *frame, const struct place *place)
{
	add_call(l, (struct call){ .callee = callee_of(l, frame, place),
				   .frame = frame,
				   .function_key = place->function_key });
}

// A stack passes the same addresses again and again, and their calls are then copied.
static void add_frame(struct lister *l, const struct frame *frame)
{
	struct listed_calls *listed = &l->listed[frame_hash(frame, LISTED_BITS)];
	if (listed->count > 0 &&
	    frames_are_at_one_place(l->calls.items[listed->first].frame, frame)) {
		for (size_t i = 0; i < listed->count; i++) {
			struct call call = l->calls.items[listed->first + i];
			call.frame = frame;
			add_call(l, call);
		}
		return;
	}
	size_t first = l->calls.count;
	struct symbol symbol;
	frame_symbol(frame, &l->names, &symbol);
	for (size_t i = 0; i < symbol.inline_count; i++)
		if (function_name_is_real(symbol.inlines[i].function))
			add_function(l, frame, &symbol.inlines[i]);
	add_function(l, frame, &symbol.place);
	l->snapshot->arena->failed |= l->names.failed;
	arena_reset(&l->names);
	*listed = (struct listed_calls){ (uint32_t)first, (uint32_t)(l->calls.count - first) };
}

// Past the first suspect they matter only for a recursion that the walk could not follow.
static void add_traces(struct lister *l, const struct frame *frame, const struct frame *caller)
{
	if (l->has_suspect && caller)
		return;
	struct trace_search search = traces_above(l->snapshot, frame, caller);
	for (struct frame trace; l->trace_count < MAX_TRACES && trace_next(&search, &trace);) {
		struct call call = { .callee = callee_of(l, &trace, &(struct place){ .line = 0 }),
				     .frame = &trace,
				     .is_trace = true };
		if (!call.callee || !call_is_suspect(&call))
			continue;
		call.frame = arena_copy(l->snapshot->arena, &trace, sizeof trace);
		if (!call.frame)
			return;
		trace.module->has_frames |= !l->has_suspect; // the signature needs its symbols
		add_call(l, call);
		l->trace_count++;
	}
}

struct calls calls_of(const struct snapshot *s, const struct stack *stacks,
		      const struct grouping_rules *rules)
{
	const struct stack *stack = &stacks[s->has_crashing_thread ? s->crashing_thread : 0];
	struct lister l = { .snapshot = s, .rules = rules };
	for (size_t i = 0; i < stack->count && l.calls.count < MAX_CALLS; i++) {
		if (l.calls.count >= MAX_INNER_CALLS && i + OUTERMOST_KEPT < stack->count)
			continue;
		add_frame(&l, &stack->frames[i]);
		add_traces(&l, &stack->frames[i],
			   i + 1 < stack->count ? &stack->frames[i + 1] : NULL);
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
	arena_deinit(&l.names);
	return calls;
}
