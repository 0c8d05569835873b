#include "unwind/code/explorer.h"

#define LEAST_COST 4   // of an instruction, however short
#define MAX_PADDING 64 // instructions

void mark_cells(struct explorer *e, uint64_t start, uint64_t size, enum cell from, enum cell to)
{
	for (uint64_t at = start; at - start < size; at += e->arch->code_alignment) {
		uint32_t *cell = cell_at(e, at);
		if (!cell || *cell != from)
			return;
		*cell = to;
	}
}

static void note(struct explorer *e, enum oddity oddity)
{
	e->oddity = oddity > e->oddity ? oddity : e->oddity;
}

static void credit(struct explorer *e, enum evidence evidence)
{
	e->evidence = evidence > e->evidence ? evidence : e->evidence;
}

const struct rule *given_rule_at(const struct explorer *e, uint64_t address)
{
	if (!e->has_rows && cell_at(e, address))
		return NULL;
	return rule_at(e->table, e->given_count, without_mode(e, address) - e->code->range.base);
}

static bool has_frame(const struct explorer *e, const struct sketch *s)
{
	return sketch_has_frame(s, e->arch);
}

// Whether code that is reached so could as well be another function's entry.
static bool is_pristine(const struct explorer *e, const struct sketch *s)
{
	for (unsigned slot = 0; slot < e->arch->register_count; slot++)
		if (s->value[slot].kind == TERM_ENTRY && !term_is(s->value[slot], TERM_ENTRY, slot))
			return false;
	return !has_frame(e, s) && (s->saved & ~s->restored & e->arch->preserved) == 0;
}

// Following paths

static void wait_for(struct explorer *e, struct node *node)
{
	if (!node->is_waiting && !vector_push(&e->waiting, node->address))
		note(e, ABSURD);
	node->is_waiting = true;
}

static void add_node(struct explorer *e, uint64_t address, const struct sketch *sketch)
{
	uint32_t *cell = cell_at(e, address);
	struct node node = { address, .replaces = *cell, .is_waiting = true, .sketch = *sketch };
	if (e->nodes.count == MAX_NODES || !vector_push(&e->nodes, node))
		return note(e, ABSURD);
	*cell = FIRST_NODE + (uint32_t)e->nodes.count - 1;
	if (!vector_push(&e->waiting, address))
		note(e, ABSURD);
}

// To reach known code, or leave with no frame, means more when a frame was supposed.
static enum evidence evidence_of_leaving(const struct explorer *e)
{
	return e->is_new_function ? LOOKS_RIGHT : ADDS_UP;
}

static void join(struct explorer *e, struct node *node, const struct sketch *arriving)
{
	size_t number = (size_t)(node - e->nodes.items);
	if (number < e->guess_start)
		credit(e, evidence_of_leaving(e));
	struct sketch met = node->sketch;
	if (!sketch_meet(&met, arriving, e->arch))
		return;
	if (!sketch_gives_rule(e->arch, &met) && sketch_gives_rule(e->arch, &node->sketch))
		note(e, ODD);
	if (number < e->trial_start)
		return add_node(e, node->address, &met);
	node->sketch = met;
	wait_for(e, node);
}

// As a function's cold part does, and another function's entry does not.
static bool may_take_a_frame(const struct explorer *e, uint64_t address,
			     const struct sketch *sketch)
{
	const uint32_t *cell = cell_at(e, address);
	const struct rule *given = cell ? NULL : given_rule_at(e, address);
	return cell ? *cell == SETTLED : !given || !sketch_refutes_rule(e->arch, sketch, given);
}

static void arrive(struct explorer *e, uint64_t address, const struct sketch *sketch, bool by_jump)
{
	const uint32_t *cell = cell_at(e, address);
	uint32_t held = cell ? *cell : SETTLED;
	// Constants follow padding, or a call that never returns. Elsewhere their finder was wrong.
	bool may_be_dead = !by_jump && (sketch->value[return_slot(e->arch)].kind == TERM_SPENT ||
					!e->is_new_function);
	if (held >= FIRST_NODE && node_at(e, address)->address == address)
		join(e, node_at(e, address), sketch);
	else if (held >= FIRST_NODE || (held == DATA && may_be_dead))
		note(e, ABSURD);
	else if (held == UNSEEN || held == DATA || held == PENCILLED)
		add_node(e, address, sketch);
	else if (by_jump && !has_frame(e, sketch)) // a tail call
		credit(e, evidence_of_leaving(e));
	else if (by_jump && !may_take_a_frame(e, address, sketch))
		note(e, ODD);
}

struct tracer trace_node(struct explorer *e, const struct node *node)
{
	struct tracer t = {
		.arch = e->arch,
		.origin = e->piece->address,
		.address = node->address,
		.code = code_cursor(e->code, e->piece, without_mode(e, node->address)),
		.sketch = node->sketch,
	};
	e->arch->trace(&t);
	if (t.code.failed || e->budget == 0)
		trace_oddity(&t, ABSURD);
	uint64_t size = t.origin + t.code.pos - without_mode(e, node->address);
	e->budget -= min_u64(max_u64(size, LEAST_COST), e->budget);
	return t;
}

static void check_call(struct explorer *e, const struct node *node, const struct sketch *s)
{
	unsigned link = return_slot(e->arch);
	bool keeps_way_back = bit(s->saved, link);
	each_slot(slot, e->arch->preserved)
		keeps_way_back |= term_is(s->value[slot], TERM_ENTRY, link);
	if (!keeps_way_back)
		note(e, ODD);
	// EXIDX is exact at a call, so there it is the sketch that must be wrong.
	const struct rule *given = given_rule_at(e, node->address);
	if (given && given->source == SOURCE_EXIDX && sketch_refutes_rule(e->arch, s, given))
		note(e, ABSURD);
}

static void follow_transfer(struct explorer *e, const struct node *node, const struct tracer *t)
{
	struct term sp = t->sketch.value[e->arch->sp];
	switch (t->transfer) {
	case TRANSFER_CALL:
		check_call(e, node, &t->sketch);
		vector_push(&e->calls, node->address);
		e->calls_with_no_frame |= term_is(sp, TERM_STACK, 0);
		if (e->is_new_function)
			credit(e, LOOKS_RIGHT);
		break;
	case TRANSFER_RETURN:
		if (sp.kind == TERM_STACK && sp.number != 0)
			note(e, ABSURD);
		else if (sp.kind == TERM_STACK)
			credit(e, ADDS_UP);
		break;
	case TRANSFER_INDIRECT:
		if (has_frame(e, &t->sketch))
			e->switch_at = node->address;
		// A stub, or a tail call that has taken the supposed frame down.
		if (e->is_new_function ? !e->has_branched : !has_frame(e, &t->sketch))
			credit(e, evidence_of_leaving(e));
		break;
	case TRANSFER_JUMP:
		e->has_branched |= t->may_fall_through;
		// It may be a tail call, and whatever lies ahead will get its turn as a function.
		if (!t->may_fall_through && t->target > max_u64(node->address, e->known_end) &&
		    !node_at(e, t->target) && is_pristine(e, &t->sketch))
			credit(e, evidence_of_leaving(e));
		else
			arrive(e, t->target, &t->sketch, true);
		break;
	default:
		break;
	}
}

static void step(struct explorer *e, struct node *live)
{
	struct tracer t = trace_node(e, live);
	live->size = (uint8_t)(t.origin + t.code.pos - without_mode(e, live->address));
	live->is_waiting = false;
	live->is_call = t.transfer == TRANSFER_CALL;
	struct node node = *live; // which moves when another is added
	note(e, t.oddity);
	if (t.saves_link_again && !e->is_new_function) // so this is a new function after all
		note(e, ODD);
	if (t.oddity == ABSURD)
		return;
	const uint32_t *data = t.data_size ? cell_at(e, t.data) : NULL;
	if (data && *data == UNSEEN) {
		mark_cells(e, t.data, t.data_size, UNSEEN, DATA);
		vector_push(&e->data, (struct data_range){ t.data, t.data_size });
		e->budget -= min_u64(t.data_size / 16, e->budget);
	}
	follow_transfer(e, &node, &t);
	if (t.transfer != TRANSFER_NONE && !t.may_fall_through)
		return;
	// Only on its way out does a function move sp under a condition.
	struct term sp = t.sketch.value[e->arch->sp];
	if (t.may_be_skipped && t.transfer != TRANSFER_NONE &&
	    !term_is(node.sketch.value[e->arch->sp], sp.kind, sp.number))
		t.sketch = node.sketch;
	else if (t.may_be_skipped)
		sketch_meet(&t.sketch, &node.sketch, e->arch);
	arrive(e, node.address + node.size, &t.sketch, false);
}

// Guessing

struct checkpoint {
	size_t nodes, calls, doubtful, data;
	uint64_t switch_at;
	enum evidence evidence;
};

static struct checkpoint checkpoint(const struct explorer *e)
{
	return (struct checkpoint){ e->nodes.count, e->calls.count, e->doubtful.count,
				    e->data.count,  e->switch_at,   e->evidence };
}

static void take_back(struct explorer *e, struct checkpoint to)
{
	for (; e->nodes.count > to.nodes; e->nodes.count--)
		*cell_at(e, vector_last(&e->nodes)->address) = vector_last(&e->nodes)->replaces;
	for (; e->data.count > to.data; e->data.count--)
		mark_cells(e, vector_last(&e->data)->start, vector_last(&e->data)->size, DATA,
			   UNSEEN);
	e->waiting.count = 0;
	e->calls.count = to.calls;
	e->doubtful.count = to.doubtful;
	e->switch_at = to.switch_at;
	e->evidence = to.evidence;
}

// Follows every path from one instruction as far as its next call.
static bool trial(struct explorer *e, uint64_t address, const struct sketch *sketch,
		  enum oddity tolerated)
{
	struct checkpoint before = checkpoint(e);
	e->trial_start = e->nodes.count;
	e->oddity = ORDINARY;
	arrive(e, address, sketch, false);
	while (e->waiting.count > 0 && e->oddity <= tolerated)
		step(e, node_at(e, e->waiting.items[--e->waiting.count]));
	if (e->oddity > tolerated)
		take_back(e, before);
	return e->oddity <= tolerated;
}

struct sketch lasting_part(struct explorer *e, const struct node *node)
{
	struct sketch s = trace_node(e, node).sketch;
	uint64_t lasting = e->arch->preserved | SLOT(e->arch->sp);
	for (unsigned slot = 0; slot < e->arch->register_count; slot++)
		if (!bit(lasting, slot) && (node->is_call || s.value[slot].kind != TERM_ENTRY))
			s.value[slot] = (struct term){ 0 };
	if (node->is_call && e->arch->link != NO_REGISTER)
		s.value[e->arch->link].kind = TERM_SPENT;
	return s;
}

// Where calls push, nothing marks the next function's prologue as one. Until its return fails to
// balance, it reads like more of the function whose last call never came back. The signs are
// padding, and a push.
static unsigned signs_of_a_function(struct explorer *e, const struct node *call)
{
	if (e->arch->link != NO_REGISTER)
		return 0;
	uint64_t end = call->address + call->size;
	struct cursor c = code_cursor(e->code, e->piece, end);
	for (int n = 0; n < MAX_PADDING && e->arch->skip_padding(&c);)
		n++;
	struct node next = { .address = e->piece->address + c.pos,
			     .sketch = lasting_part(e, call) };
	bool lowers_sp = trace_node(e, &next).sketch.value[e->arch->sp].number <
			 next.sketch.value[e->arch->sp].number;
	return (next.address != end) + lowers_sp;
}

// Goes on after each call from the `first`, but for the doubtful ones. Returns the worst it met.
static enum oddity follow_calls(struct explorer *e, size_t first, bool first_is_due)
{
	enum oddity worst = ORDINARY;
	for (size_t next = first; next < e->calls.count; next++) {
		const struct node *call = node_at(e, e->calls.items[next]);
		struct sketch after = lasting_part(e, call);
		if (!(first_is_due && next == first) && signs_of_a_function(e, call) > 0)
			vector_push(&e->doubtful, call->address);
		else if (!trial(e, call->address + call->size, &after, ORDINARY) &&
			 e->oddity > worst)
			worst = e->oddity;
	}
	return worst;
}

static void follow_doubtful_calls(struct explorer *e)
{
	e->is_new_function = false;
	for (size_t next = 0; next < e->doubtful.count; next++) {
		struct checkpoint before = checkpoint(e);
		e->guess_start = e->nodes.count;
		e->evidence = NO_EVIDENCE;
		vector_push(&e->calls, e->doubtful.items[next]);
		bool is_suspect = signs_of_a_function(e, node_at(e, e->doubtful.items[next])) > 1;
		is_suspect |= follow_calls(e, before.calls, true) != ORDINARY;
		if (is_suspect && e->evidence < ADDS_UP)
			take_back(e, before);
		credit(e, before.evidence);
	}
}

bool explore(struct explorer *e, uint64_t address, const struct sketch *sketch,
	     enum oddity tolerated, bool needs_evidence)
{
	struct checkpoint before = checkpoint(e);
	e->guess_start = e->nodes.count;
	e->is_new_function = !has_frame(e, sketch);
	e->has_branched = e->calls_with_no_frame = false;
	e->evidence = NO_EVIDENCE;
	bool holds = trial(e, address, sketch, tolerated);
	// With a link register, a failure after a call only means that the call never returns.
	bool is_flawed = follow_calls(e, 0, false) == ABSURD || e->calls_with_no_frame;
	is_flawed &= e->arch->link == NO_REGISTER;
	follow_doubtful_calls(e);
	holds &= !needs_evidence || e->evidence >= (is_flawed ? ADDS_UP : LOOKS_RIGHT);
	if (!holds)
		take_back(e, before);
	e->calls.count = e->doubtful.count = e->data.count = 0;
	for (size_t i = before.nodes; i < e->nodes.count; i++) {
		struct node *node = &e->nodes.items[i];
		node->is_sure = (e->evidence == ADDS_UP && !e->is_adrift) || tolerated > ORDINARY;
		if (has_frame(e, &node->sketch))
			e->framed_end = max_u64(e->framed_end, node->address + node->size);
	}
	return holds;
}

bool explorer_deinit(struct explorer *e)
{
	bool failed = e->nodes.failed || e->waiting.failed || e->calls.failed ||
		      e->doubtful.failed || e->data.failed || e->callees.failed;
	vector_deinit(&e->nodes);
	vector_deinit(&e->waiting);
	vector_deinit(&e->calls);
	vector_deinit(&e->doubtful);
	vector_deinit(&e->data);
	vector_deinit(&e->callees);
	return !failed;
}
