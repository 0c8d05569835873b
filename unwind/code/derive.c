// Every path through a function is traced from its entry, and where paths join, only what is true
// on all of them is kept. That gives a sketch of the frame at each instruction, and so a rule.
//
// A stripped file does not say where functions start, which calls never return, or where a switch
// leads. Each of those is a guess, tried and taken back unless the code that follows bears it out:
// a function leaves the stack as it found it, and saves its return address before it makes a call.
#include "unwind/code/derive.h"

#include "unwind/code/sketch_rule.h"

#define MAX_NODES 65536	 // of one function
#define STEPS_PER_BYTE 8 // compiled code needs under one

// What is known of each place that an instruction could start. Nodes are numbered from FIRST_NODE.
enum cell {
	UNSEEN,
	ENTRY, // of a function that has a symbol
	DATA,
	SETTLED,
	FIRST_NODE,
};

// An instruction of the function in hand.
struct node {
	uint64_t address;  // with its mode bit
	uint32_t replaces; // what its cell held before, for taking a guess back
	uint8_t size;
	bool is_waiting, is_call;
	struct sketch sketch; // before it runs
};

struct data_range {
	uint64_t start, size;
};

typedef VECTOR(uint64_t) address_list;

struct explorer {
	const struct module_code *code;
	const struct arch *arch;
	struct rule_table *table;
	size_t given_rows; // the tables' own, which come first
	uint64_t steps_left;

	// The stretch without tables that is being explored.
	const struct code_piece *piece;
	uint64_t start, end;
	uint32_t *cells;

	VECTOR(struct node) nodes;
	address_list waiting, calls;
	VECTOR(struct data_range) data; // that the guess in hand has found
	uint64_t switch_at;  // the function's last indirect jump from inside a frame, or 0
	uint64_t known_end;  // its size is known to reach this far
	uint64_t framed_end; // and its frame this far
	unsigned mode;

	size_t guess_start, trial_start; // in `nodes`; a guess is a trial, and one after each call
	enum oddity oddity;
	bool is_new_function, has_branched, is_borne_out;
};

static uint64_t without_mode(const struct explorer *e, uint64_t address)
{
	return address & ~(uint64_t)e->arch->mode_bit;
}

// NULL outside the stretch.
static uint32_t *cell_at(const struct explorer *e, uint64_t address)
{
	if (address < e->start || address >= e->end)
		return NULL;
	return &e->cells[(address - e->start) >> __builtin_ctz(e->arch->code_alignment)];
}

static struct node *node_at(const struct explorer *e, uint64_t address)
{
	const uint32_t *cell = cell_at(e, address);
	return cell && *cell >= FIRST_NODE ? &e->nodes.items[*cell - FIRST_NODE] : NULL;
}

static void mark(struct explorer *e, uint64_t start, uint64_t size, enum cell from, enum cell to)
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

static int offset_against_row(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct span *row = item;
	return (offset >= row->end) - (offset < row->start);
}

// Valid until a row is added.
static const struct rule *exidx_rule_at(const struct explorer *e, uint64_t address)
{
	uint64_t offset = without_mode(e, address) - e->code->range.base;
	const struct span *row = e->arch->has_exidx && e->given_rows > 0
					 ? bsearch(&offset, e->table->rows.items, e->given_rows,
						   sizeof *row, offset_against_row)
					 : NULL;
	return row ? (const void *)interned(&e->table->rules, row->value).data : NULL;
}

static bool has_frame(const struct explorer *e, const struct sketch *s)
{
	return !term_is(s->value[e->arch->sp], TERM_STACK, 0) ||
	       !term_is(s->value[e->arch->link], TERM_ENTRY, e->arch->link);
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
	struct node node = { address, .replaces = *cell, .sketch = *sketch };
	if (e->nodes.count == MAX_NODES || !vector_push(&e->nodes, node))
		return note(e, ABSURD);
	*cell = FIRST_NODE + (uint32_t)e->nodes.count - 1;
	wait_for(e, vector_last(&e->nodes));
}

static void join(struct explorer *e, struct node *node, const struct sketch *arriving)
{
	size_t number = (size_t)(node - e->nodes.items);
	e->is_borne_out |= number < e->guess_start;
	struct sketch met = node->sketch;
	if (!sketch_meet(&met, arriving, e->arch))
		return;
	struct draft_rule rule;
	if (!rule_from_sketch(e->arch, &met, &rule) &&
	    rule_from_sketch(e->arch, &node->sketch, &rule))
		note(e, ODD);
	if (number < e->trial_start)
		return add_node(e, node->address, &met);
	node->sketch = met;
	wait_for(e, node);
}

static void arrive(struct explorer *e, uint64_t address, const struct sketch *sketch, bool by_jump)
{
	const uint32_t *cell = cell_at(e, address);
	struct node *node = node_at(e, address);
	// Constants follow a call that never returns. Elsewhere it is their finder that was wrong.
	bool may_be_dead = !by_jump && sketch->value[e->arch->link].kind == TERM_SPENT;
	if (node && node->address == address)
		join(e, node, sketch);
	else if (node || (cell && *cell == DATA && may_be_dead))
		note(e, ABSURD);
	else if (cell && (*cell == UNSEEN || *cell == DATA))
		add_node(e, address, sketch);
	else if (by_jump && !has_frame(e, sketch)) // a tail call
		e->is_borne_out = true;
	else
		note(e, ODD);
}

static struct tracer trace(struct explorer *e, const struct node *node)
{
	struct tracer t = {
		.arch = e->arch,
		.origin = e->piece->address,
		.address = node->address,
		.code = code_cursor(e->code, e->piece, without_mode(e, node->address)),
		.sketch = node->sketch,
	};
	e->arch->trace(&t);
	if (t.code.failed || e->steps_left == 0)
		trace_oddity(&t, ABSURD);
	e->steps_left -= e->steps_left > 0;
	return t;
}

static void check_call(struct explorer *e, const struct node *node, const struct sketch *s)
{
	struct sketch after = *s;
	after.value[e->arch->link].kind = TERM_UNKNOWN;
	if (!bit(s->saved, e->arch->link) &&
	    sketch_holder(&after, e->arch, e->arch->link) == NO_REGISTER)
		note(e, ODD);
	// EXIDX is exact at a call, so there it is the sketch that must be wrong.
	const struct rule *given = exidx_rule_at(e, node->address);
	if (given && sketch_refutes_rule(e->arch, s, given))
		note(e, ABSURD);
}

static void follow_transfer(struct explorer *e, const struct node *node, const struct tracer *t)
{
	struct term sp = t->sketch.value[e->arch->sp];
	switch (t->transfer) {
	case TRANSFER_CALL:
		check_call(e, node, &t->sketch);
		vector_push(&e->calls, node->address);
		e->is_borne_out |= e->is_new_function; // which has made a frame of its own
		break;
	case TRANSFER_RETURN:
		if (sp.kind == TERM_STACK && sp.number != 0)
			note(e, ABSURD);
		e->is_borne_out |= sp.kind == TERM_STACK;
		break;
	case TRANSFER_INDIRECT:
		if (has_frame(e, &t->sketch))
			e->switch_at = node->address;
		e->is_borne_out |= e->is_new_function && !e->has_branched; // a stub
		break;
	case TRANSFER_JUMP:
		e->has_branched |= t->may_fall_through;
		// It may be a tail call, and whatever lies ahead will get its turn as a function.
		if (!t->may_fall_through && t->target > max_u64(node->address, e->known_end) &&
		    !node_at(e, t->target) && is_pristine(e, &t->sketch))
			e->is_borne_out = true;
		else
			arrive(e, t->target, &t->sketch, true);
		break;
	default:
		break;
	}
}

static void step(struct explorer *e, struct node *live)
{
	struct tracer t = trace(e, live);
	live->size = (uint8_t)(t.origin + t.code.pos - without_mode(e, live->address));
	live->is_waiting = false;
	live->is_call = t.transfer == TRANSFER_CALL;
	struct node node = *live; // which moves when another is added
	note(e, t.oddity);
	if (t.oddity == ABSURD)
		return;
	const uint32_t *data = t.data_size ? cell_at(e, t.data) : NULL;
	if (data && *data == UNSEEN) {
		mark(e, t.data, t.data_size, UNSEEN, DATA);
		vector_push(&e->data, (struct data_range){ t.data, t.data_size });
		e->steps_left -= min_u64(t.data_size / 64, e->steps_left);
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
	size_t nodes, calls, data;
	uint64_t switch_at;
	bool is_borne_out;
};

static struct checkpoint checkpoint(const struct explorer *e)
{
	return (struct checkpoint){ e->nodes.count, e->calls.count, e->data.count, e->switch_at,
				    e->is_borne_out };
}

static void take_back(struct explorer *e, struct checkpoint to)
{
	for (; e->nodes.count > to.nodes; e->nodes.count--)
		*cell_at(e, vector_last(&e->nodes)->address) = vector_last(&e->nodes)->replaces;
	for (; e->data.count > to.data; e->data.count--)
		mark(e, vector_last(&e->data)->start, vector_last(&e->data)->size, DATA, UNSEEN);
	e->waiting.count = 0;
	e->calls.count = to.calls;
	e->switch_at = to.switch_at;
	e->is_borne_out = to.is_borne_out;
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

// What is left of a sketch after a call, or on the far side of a switch.
static struct sketch lasting_part(struct explorer *e, const struct node *node)
{
	struct sketch s = trace(e, node).sketch;
	uint64_t lasting = e->arch->preserved | SLOT(e->arch->sp);
	for (unsigned slot = 0; slot < e->arch->register_count; slot++)
		if (!bit(lasting, slot) && (node->is_call || s.value[slot].kind != TERM_ENTRY))
			s.value[slot] = (struct term){ 0 };
	if (node->is_call)
		s.value[e->arch->link].kind = TERM_SPENT;
	return s;
}

static bool guess(struct explorer *e, uint64_t address, const struct sketch *sketch,
		  enum oddity tolerated, bool needs_evidence)
{
	struct checkpoint before = checkpoint(e);
	e->guess_start = e->nodes.count;
	e->is_new_function = !has_frame(e, sketch);
	e->has_branched = e->is_borne_out = false;
	bool holds = trial(e, address, sketch, tolerated);
	for (size_t next = 0; next < e->calls.count; next++) {
		const struct node *call = node_at(e, e->calls.items[next]);
		struct sketch after = lasting_part(e, call);
		trial(e, call->address + call->size, &after, ORDINARY);
	}
	holds &= e->is_borne_out || !needs_evidence;
	if (!holds)
		take_back(e, before);
	e->calls.count = e->data.count = 0;
	for (size_t i = before.nodes; i < e->nodes.count; i++) {
		const struct node *node = &e->nodes.items[i];
		if (has_frame(e, &node->sketch))
			e->framed_end = max_u64(e->framed_end, node->address + node->size);
	}
	return holds;
}

// From nodes to rows

static void add_row(struct explorer *e, uint64_t start, uint64_t end, const struct sketch *sketch)
{
	const struct rule *given = exidx_rule_at(e, start);
	span_list *rows = &e->table->rows;
	struct draft_rule rule;
	if ((given && !sketch_refutes_rule(e->arch, sketch, given)) ||
	    !rule_from_sketch(e->arch, sketch, &rule))
		return;
	rule_table_add(e->table, start, min_u64(end, e->end), &rule);
	// Most instructions change nothing.
	struct span *last = rows->count > e->given_rows + 1 ? vector_last(rows) : NULL;
	if (last && last[-1].end == last->start && last[-1].value == last->value) {
		last[-1].end = last->end;
		rows->count--;
	}
}

static void settle_node(struct explorer *e, const struct node *node)
{
	uint64_t start = without_mode(e, node->address), end = start + node->size;
	*cell_at(e, start) = UNSEEN;
	mark(e, start, node->size, UNSEEN, SETTLED);
	add_row(e, start, end - node->is_call, &node->sketch);
	if (node->is_call) { // a caller is looked up at this last byte, and its delay slot has run
		struct tracer t = trace(e, node);
		add_row(e, end - 1, end, &t.sketch);
	}
}

// Makes rows of the first `count` nodes, which are a finished function's.
static void settle(struct explorer *e, size_t count)
{
	for (size_t i = 0; i < e->nodes.count; i++) {
		struct node *node = &e->nodes.items[i];
		if (i >= count)
			e->nodes.items[i - count] = *node;
		if (node_at(e, node->address) != node)
			continue;
		if (i < count)
			settle_node(e, node);
		else
			*cell_at(e, node->address) -= (uint32_t)count;
	}
	e->nodes.count -= count;
}

// The sweep

static void explore_symbol(struct explorer *e, uint64_t address, uint32_t *cell)
{
	const struct elf_symbol *symbol =
		elf_symbol_at(e->code->symbols, (uint32_t)(address - e->code->range.base));
	settle(e, e->nodes.count);
	e->switch_at = e->framed_end = 0;
	e->known_end = symbol->sized ? e->code->range.base + symbol->end : 0;
	e->mode = symbol->mode;
	*cell = UNSEEN;
	struct sketch fresh = sketch_at_entry(e->arch);
	guess(e, address | e->mode, &fresh, ODD, false);
}

static bool guess_function(struct explorer *e, uint64_t address, unsigned mode)
{
	struct sketch fresh = sketch_at_entry(e->arch);
	size_t earlier = e->nodes.count;
	uint64_t switch_at = e->switch_at, framed_end = e->framed_end;
	if (!guess(e, address | mode, &fresh, ORDINARY, true))
		return false;
	if ((address >= e->known_end && address >= framed_end) || earlier > MAX_NODES / 2) {
		settle(e, earlier);
		e->switch_at = e->switch_at == switch_at ? 0 : e->switch_at;
		e->mode = mode;
	}
	return true;
}

static bool guess_case(struct explorer *e, uint64_t address, bool needs_evidence)
{
	const struct node *jump = e->switch_at ? node_at(e, e->switch_at) : NULL;
	if (!jump)
		return false;
	struct sketch sketch = lasting_part(e, jump);
	return guess(e, address | e->mode, &sketch, ORDINARY, needs_evidence);
}

// Code that no path has reached is a case of a switch, or another function, or not code.
static void explore_unreached(struct explorer *e, uint64_t address)
{
	struct cursor c = code_cursor(e->code, e->piece, address);
	unsigned mode = e->arch->likely_mode ? e->arch->likely_mode(&c, address) : 0;
	bool is_inside = address <= e->framed_end || address < e->known_end;
	if (!guess_case(e, address, true) && !guess_function(e, address, mode) && is_inside)
		guess_case(e, address, false);
}

static void mark_entries(struct explorer *e)
{
	const elf_symbol_list *symbols = e->code->symbols;
	uint64_t base = e->code->range.base;
	const struct elf_symbol *s = elf_symbol_before(symbols, (uint32_t)(e->end - 1 - base));
	for (size_t left = s ? (size_t)(s - symbols->items) + 1 : 0; left-- > 0;) {
		s = &symbols->items[left];
		uint32_t *cell = cell_at(e, base + s->start);
		if (!cell)
			return;
		// A cold part is entered with its function's frame in place.
		if (!s->is_label && s->start % e->arch->code_alignment == 0 &&
		    !strstr(s->name, ".cold"))
			*cell = ENTRY;
	}
}

static void explore_stretch(struct explorer *e, uint64_t start, uint64_t end)
{
	unsigned alignment = e->arch->code_alignment;
	e->start = round_up(start, alignment);
	e->end = end & -(uint64_t)alignment;
	if (e->start >= e->end)
		return;
	e->cells = calloc((e->end - e->start) / alignment, sizeof *e->cells);
	e->table->rows.failed |= !e->cells;
	if (!e->cells)
		return;
	mark_entries(e);
	e->switch_at = e->framed_end = e->known_end = 0;
	for (uint64_t at = e->start; at < e->end && e->steps_left > 0;) {
		uint32_t *cell = cell_at(e, at);
		if (*cell == ENTRY)
			explore_symbol(e, at, cell);
		else if (*cell == UNSEEN)
			explore_unreached(e, at);
		const struct node *node = node_at(e, at);
		at += node ? node->size : alignment;
	}
	settle(e, e->nodes.count);
	free(e->cells);
}

void code_derive_rules(const struct module_code *code, struct rule_table *table)
{
	if (!code->arch->trace)
		return;
	struct explorer e = { code, code->arch, table, .given_rows = table->rows.count };
	uint64_t base = code->range.base;
	size_t row = 0;
	table->budget = UINT64_MAX; // there are at most two rows to an instruction
	vector_each(piece, &code->pieces) {
		uint64_t at = piece->address, end = at + piece->contents.size;
		e.piece = piece;
		e.steps_left += STEPS_PER_BYTE * piece->contents.size;
		for (; row < e.given_rows && base + table->rows.items[row].start < end; row++) {
			struct span given = table->rows.items[row];
			if (given.rank == SOURCE_EXIDX)
				continue;
			explore_stretch(&e, at, base + given.start);
			at = max_u64(at, base + given.end);
			if (at > end) // the row runs on into the next piece
				break;
		}
		explore_stretch(&e, at, end);
	}
	table->rows.failed |= e.nodes.failed || e.waiting.failed || e.calls.failed || e.data.failed;
	vector_deinit(&e.nodes);
	vector_deinit(&e.waiting);
	vector_deinit(&e.calls);
	vector_deinit(&e.data);
	spans_flatten(&table->rows);
}
