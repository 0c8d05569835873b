// Follows every path through a function, keeping at each instruction what is true of the frame on
// all the paths that reach it. Whatever it is asked to explore is a guess, and is taken back unless
// the code bears it out. Private to this folder; an explorer belongs to one thread.
#pragma once

#include "unwind/code/code.h"
#include "unwind/code/sketch_rule.h"

#define MAX_NODES 65536 // of one function

// What is known of each place that an instruction could start. Nodes are numbered from FIRST_NODE.
enum cell {
	UNSEEN,
	ENTRY,	// of a function that has a symbol
	CALLED, // what is called, and so very likely the entry of one that has none
	DATA,
	PENCILLED, // has rules, but on so little evidence that a path to it knows better
	SETTLED,
	SETTLED_FRAMELESS,
	FIRST_NODE,
};

// An instruction of the function in hand.
struct node {
	uint64_t address;  // with its mode bit
	uint32_t replaces; // what its cell held before, for taking a guess back
	uint8_t size;
	bool is_waiting, is_call, is_sure;
	struct sketch sketch; // before it runs
};

struct data_range {
	uint64_t start, size;
};

typedef VECTOR(uint64_t) address_list;

enum evidence {
	NO_EVIDENCE,
	LOOKS_RIGHT, // it makes a frame and calls, or leaves with none
	ADDS_UP,     // it returns, or joins known code, with the stack as that should then be
};

struct explorer {
	const struct module_code *code;
	const struct arch *arch;
	struct rule_table *table;
	size_t given_count; // of the table's rows, the ones that were not derived
	uint64_t budget;    // of bytes to trace

	// The stretch of code that is being explored.
	const struct code_piece *piece;
	uint64_t start, end;
	uint32_t *cells;
	bool is_adrift; // past a failure, where the next start may be in the middle of anything
	bool has_rows;	// of tables, which are then in doubt
	VECTOR(uint32_t) callees; // sorted offsets, of which `next_callee` is the first still ahead
	size_t next_callee;

	// The function in hand.
	VECTOR(struct node) nodes;
	uint64_t switch_at;  // its last indirect jump from inside a frame, or 0
	uint64_t known_end;  // its symbol reaches this far
	uint64_t framed_end; // and its frame this far
	unsigned mode;

	// The guess in hand, which is one trial and then another after each call.
	size_t guess_start, trial_start; // in `nodes`
	address_list waiting, calls, doubtful;
	VECTOR(struct data_range) data;
	enum oddity oddity;
	enum evidence evidence;
	bool is_new_function, has_branched, calls_with_no_frame;
};

// Explores from `address`, supposing that the frame there is as sketched. Returns whether that
// held, and leaves no trace if not.
bool explore(struct explorer *e, uint64_t address, const struct sketch *sketch,
	     enum oddity tolerated, bool needs_evidence);

// Returns whether memory sufficed.
bool explorer_deinit(struct explorer *e);

struct tracer trace_node(struct explorer *e, const struct node *node);
// What is left of a node's sketch after its call, or on the far side of its switch.
struct sketch lasting_part(struct explorer *e, const struct node *node);

// What a table says, or NULL. Valid until a row is added.
const struct rule *given_rule_at(const struct explorer *e, uint64_t address);

// Changes cells for as long as they hold `from`.
void mark_cells(struct explorer *e, uint64_t start, uint64_t size, enum cell from, enum cell to);

static inline uint64_t without_mode(const struct explorer *e, uint64_t address)
{
	return address & ~(uint64_t)e->arch->mode_bit;
}

// NULL outside the stretch.
static inline uint32_t *cell_at(const struct explorer *e, uint64_t address)
{
	if (address < e->start || address >= e->end)
		return NULL;
	return &e->cells[(address - e->start) >> __builtin_ctz(e->arch->code_alignment)];
}

static inline struct node *node_at(const struct explorer *e, uint64_t address)
{
	const uint32_t *cell = cell_at(e, address);
	return cell && *cell >= FIRST_NODE ? &e->nodes.items[*cell - FIRST_NODE] : NULL;
}
