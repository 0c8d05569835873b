// A sweep over the code that tables leave out, which explores each function and makes a rule of the
// sketch at each of its instructions.
//
// A stripped file does not say where functions start, which calls never return, or where a switch
// leads. So whatever no path has reached is tried as a case of the last switch, then as a function.
#include "unwind/code/derive.h"

#include "base/sort.h"
#include "unwind/code/explorer.h"

#define TRACINGS_PER_BYTE 16
#define FUNCTION_ALIGNMENT 16
#define MAX_NAME_SEARCH KIB
#define MAX_STRETCH (16 * MIB)

// From nodes to rows

static void add_row(struct explorer *e, uint64_t start, uint64_t end, const struct sketch *sketch,
		    bool is_sure)
{
	const struct rule *given = given_rule_at(e, start);
	span_list *rows = &e->table->rows;
	struct draft_rule rule;
	if ((given && !sketch_refutes_rule(e->arch, sketch, given)) ||
	    !rule_from_sketch(e->arch, sketch, &rule))
		return;
	rule.flags = is_sure ? 0 : RULE_DOUBTFUL;
	size_t before = rows->count;
	rule_table_add(e->table, start, min_u64(end, e->end), &rule);
	if (rows->count == before)
		return;
	struct span *last = vector_last(rows);
	last->rank = SOURCE_END + is_sure;
	// Most instructions change nothing.
	if (before > 0 && last[-1].end == last->start && last[-1].value == last->value) {
		last[-1].end = last->end;
		rows->count--;
	}
}

static void settle_node(struct explorer *e, const struct node *node)
{
	uint64_t start = without_mode(e, node->address), end = start + node->size;
	*cell_at(e, start) = UNSEEN;
	enum cell settled = sketch_has_frame(&node->sketch, e->arch) ? SETTLED : SETTLED_FRAMELESS;
	mark_cells(e, start, node->size, UNSEEN, node->is_sure ? settled : PENCILLED);
	add_row(e, start, end - node->is_call, &node->sketch, node->is_sure);
	if (node->is_call) { // a caller is looked up at this last byte, and its delay slot has run
		struct tracer t = trace_node(e, node);
		add_row(e, end - 1, end, &t.sketch, node->is_sure);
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

static bool guess_resolver(struct explorer *e, uint64_t address)
{
	if (!e->code->is_loader || (!e->arch->lazy_stub.pushed && !e->arch->lazy_stub.link_in))
		return false;
	struct sketch sketch = sketch_after_lazy_stub(e->arch);
	return explore(e, address, &sketch, ORDINARY, true);
}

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
	if (!guess_resolver(e, address | e->mode))
		explore(e, address | e->mode, &fresh, ODD, false);
}

static bool guess_function(struct explorer *e, uint64_t address, unsigned mode)
{
	struct sketch fresh = sketch_at_entry(e->arch);
	size_t earlier = e->nodes.count;
	uint64_t switch_at = e->switch_at, framed_end = e->framed_end;
	if (!explore(e, address | mode, &fresh, ORDINARY, true))
		return false;
	if ((address >= e->known_end && address >= framed_end) || earlier > MAX_NODES / 2) {
		settle(e, earlier);
		e->switch_at = e->switch_at == switch_at ? 0 : e->switch_at;
		e->mode = mode;
	}
	return true;
}

static void explore_callee(struct explorer *e, uint64_t address, uint32_t *cell)
{
	*cell = UNSEEN;
	e->framed_end = 0;
	guess_function(e, address, 0);
}

static bool guess_case(struct explorer *e, uint64_t address, bool needs_evidence)
{
	const struct node *jump = e->switch_at ? node_at(e, e->switch_at) : NULL;
	if (!jump)
		return false;
	struct sketch sketch = lasting_part(e, jump);
	return explore(e, address | e->mode, &sketch, ORDINARY, needs_evidence);
}

static unsigned likely_mode(const struct explorer *e, uint64_t address)
{
	struct cursor c = code_cursor(e->code, e->piece, address);
	return e->arch->likely_mode ? e->arch->likely_mode(&c, address) : 0;
}

// Code that no path has reached is a case of a switch, or another function, or not code.
static void explore_unreached(struct explorer *e, uint64_t address)
{
	unsigned mode = likely_mode(e, address);
	bool is_inside = address <= e->framed_end || address < e->known_end;
	bool is_placed = guess_case(e, address, true) || guess_function(e, address, mode) ||
			 (mode != e->mode && guess_function(e, address, e->mode)) ||
			 guess_resolver(e, address | mode);
	if (!is_placed && is_inside)
		guess_case(e, address, false);
}

// Where an instruction may start at any byte, most bytes start one that was never meant. So after
// a failure the sweep moves on to where something is likely to begin.
static uint64_t next_foothold(const struct explorer *e, uint64_t at)
{
	if (e->arch->code_alignment > 1)
		return at + e->arch->code_alignment;
	for (at++; at % FUNCTION_ALIGNMENT != 0 && at < e->end && *cell_at(e, at) == UNSEEN;)
		at++;
	return at;
}

// Where calls push, nothing in a prologue marks it as one, so the calls to it have to. Some of
// those are only bytes that look like calls, and they seldom agree or hit an aligned address.
static void list_callees(struct explorer *e, const call_list *calls)
{
	if (e->arch->link != NO_REGISTER)
		return;
	vector_each(call, calls)
		if (call->callee)
			vector_push(&e->callees, call->callee);
	vector_sort_numbers(&e->callees);
	size_t kept = 0;
	uint32_t previous = 0;
	vector_each(callee, &e->callees) {
		if (*callee == previous || *callee % FUNCTION_ALIGNMENT == 0)
			e->callees.items[kept++] = *callee;
		previous = *callee;
	}
	e->callees.count = kept;
}

static void mark_callees(struct explorer *e)
{
	uint64_t base = e->code->range.base;
	for (; e->next_callee < e->callees.count; e->next_callee++) {
		uint64_t address = base + e->callees.items[e->next_callee];
		if (address >= e->end)
			return;
		mark_cells(e, address, 1, UNSEEN, CALLED);
	}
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
		    !memmem(s->name, strnlen(s->name, MAX_NAME_SEARCH), ".cold", strlen(".cold")))
			*cell = ENTRY;
	}
}

static uint64_t past_padding(const struct explorer *e, uint64_t at, uint64_t end)
{
	if (at >= end)
		return at;
	struct cursor whole = code_cursor(e->code, e->piece, at), c = cursor_part(&whole, end - at);
	while (cursor_more(&c) &&
	       !elf_symbol_at(e->code->symbols, (uint32_t)(at - e->code->range.base)) &&
	       e->arch->skip_padding(&c))
		at = e->piece->address + c.pos;
	return at;
}

static void explore_part(struct explorer *e, uint64_t start, uint64_t end)
{
	unsigned alignment = e->arch->code_alignment;
	e->start = past_padding(e, round_up(start, alignment), end);
	e->end = end & -(uint64_t)alignment;
	if (e->start >= e->end)
		return;
	e->cells = calloc((e->end - e->start) / alignment, sizeof *e->cells);
	e->table->rows.failed |= !e->cells;
	if (!e->cells)
		return;
	mark_entries(e);
	mark_callees(e);
	e->switch_at = e->framed_end = e->known_end = 0;
	for (uint64_t at = e->start; at < e->end && e->budget > 0;) {
		uint32_t *cell = cell_at(e, at);
		struct cursor c = code_cursor(e->code, e->piece, at);
		if (*cell == UNSEEN && e->arch->skip_padding(&c)) {
			at = e->piece->address + c.pos;
			e->is_adrift = false;
			continue;
		}
		e->is_adrift &= *cell == UNSEEN;
		if (*cell == ENTRY)
			explore_symbol(e, at, cell);
		else if (*cell == CALLED)
			explore_callee(e, at, cell);
		else if (*cell == UNSEEN)
			explore_unreached(e, at);
		const struct node *node = node_at(e, at);
		e->is_adrift = *cell == UNSEEN;
		at = node	       ? at + node->size
		     : *cell == UNSEEN ? next_foothold(e, at)
				       : at + alignment;
	}
	settle(e, e->nodes.count);
	free(e->cells);
}

// Each instruction in hand takes memory. The function that straddles a cut is the price.
static void explore_stretch(struct explorer *e, uint64_t start, uint64_t end)
{
	for (uint64_t size; start < end; start += size)
		explore_part(e, start, start + (size = min_u64(end - start, MAX_STRETCH)));
}

// Assembly is often wrapped in directives that say nothing, which comes to saying that it never
// makes a frame. A true row of that kind ends with the instruction that starts one.
static bool overlooks_a_frame(struct explorer *e, const struct span *row)
{
	const struct arch *arch = e->arch;
	const struct rule *rule = rule_of_row(e->table, row);
	if (rule->count != (arch->link == NO_REGISTER) || !rule_is_ordinary(rule) ||
	    rule->return_register != return_slot(arch) || rule->cfa.kind != RECIPE_REGISTER ||
	    rule->cfa.base != arch->sp || rule->cfa.offset != cfa_at_entry(arch) ||
	    (rule->count > 0 && rule->saved->kind != RECIPE_AT_CFA))
		return false;
	uint64_t start = e->code->range.base + row->start, end = e->code->range.base + row->end;
	unsigned mode = likely_mode(e, start);
	struct tracer t = { arch, e->piece->address, .code = code_cursor(e->code, e->piece, start),
			    .sketch = sketch_at_entry(arch) };
	while (t.origin + t.code.pos < end && !t.code.failed && t.oddity != ABSURD) {
		if (!term_is(t.sketch.value[arch->sp], TERM_STACK, 0))
			return true;
		t.address = t.origin + t.code.pos + mode;
		t.transfer = TRANSFER_NONE;
		arch->trace(&t);
	}
	return false;
}

// The resolver's table may leave out what the stub pushed, and so put it in the caller's frame.
static bool overlooks_the_stub(const struct explorer *e, const struct span *row)
{
	const struct recipe *link = rule_recipe(rule_of_row(e->table, row), return_slot(e->arch));
	return e->code->is_loader && e->arch->lazy_stub.pushed && link &&
	       link->kind == RECIPE_AT_CFA && link->offset >= 0;
}

// `*row` is the first of the tables' rows that may reach the piece, and is moved on.
static void explore_piece(struct explorer *e, size_t *row)
{
	uint64_t base = e->code->range.base;
	uint64_t at = e->piece->address, end = at + e->piece->contents.size;
	for (e->has_rows = false; *row < e->given_count; ++*row) {
		struct span given = e->table->rows.items[*row];
		if (base + given.start >= end)
			break;
		// On such a CPU, a Breakpad file's rules may have been made from EXIDX.
		bool is_of_body = given.rank <= SOURCE_BREAKPAD && e->arch->has_exidx;
		if (is_of_body || overlooks_a_frame(e, &given) || overlooks_the_stub(e, &given)) {
			e->has_rows = true;
		} else {
			explore_stretch(e, at, base + given.start);
			at = max_u64(at, base + given.end);
			e->has_rows = false;
		}
		if (base + given.end > end) // it runs on into the next piece
			break;
	}
	explore_stretch(e, at, end);
}

void code_derive_rules(const struct module_code *code, const call_list *calls, uint64_t limit,
		       struct rule_table *table)
{
	struct explorer e = {
		.code = code, .arch = code->arch, .table = table, .given_count = table->rows.count
	};
	list_callees(&e, calls);
	size_t row = 0;
	table->budget = UINT64_MAX; // there are at most two rows to an instruction
	vector_each(piece, &code->pieces) {
		e.piece = piece;
		uint64_t share = min_u64(TRACINGS_PER_BYTE * piece->contents.size, limit);
		limit -= share;
		e.budget += share;
		explore_piece(&e, &row);
	}
	table->rows.failed |= !explorer_deinit(&e);
	rule_table_settle(table);
}
