// Breakpad's postfix expressions, run on paper: what comes out is not a number but a formula, which
// becomes a rule's recipe. A machine belongs to one thread.
#pragma once

#include "unwind/tables/rule_table.h"

#define MAX_FORMULA_DEPTH 32
#define MAX_FORMULA_OPERATIONS 128

// What a sum adds its offset to. Below these are the callee's registers, by slot.
enum {
	BASE_ZERO = MAX_REGISTERS,
	BASE_CFA,
	BASE_ARGUMENTS, // how many bytes the frame has pushed for its callee
	BASE_UNDEFINED,
	BASE_UNKNOWN,
	FIRST_OPERATION,
};

struct sum {
	unsigned base;
	uint64_t offset;
};

struct formula_machine {
	const struct arch *arch;
	uint64_t register_keys[2 * MAX_REGISTERS]; // each one's name, then its alias

	struct operand {
		struct sum value;
		struct bytes name; // if it came from one, which may then be assigned to
	} stack[MAX_FORMULA_DEPTH];
	size_t depth;
	struct formula_operation {
		uint8_t opcode; // DWARF's
		struct sum left, right;
	} operations[MAX_FORMULA_OPERATIONS];
	size_t operation_count;
	bool failed; // the text is no expression
};

void formula_init(struct formula_machine *m, const struct arch *arch);
// Forgets every sum so far, and any failure.
void formula_reset(struct formula_machine *m);

// The slot that a word such as "$rsp", "sp" or ".sp" names, or NO_REGISTER.
unsigned formula_slot(const struct formula_machine *m, struct bytes word);

// Runs a number or an operator. Returns false for a name, whose value is for the caller to push.
bool formula_run(struct formula_machine *m, struct bytes word);
void formula_push(struct formula_machine *m, struct sum value, struct bytes name);
struct operand formula_pop(struct formula_machine *m);

struct sum formula_add(struct formula_machine *m, struct sum left, struct sum right);
struct sum formula_load(struct formula_machine *m, struct sum address);

// How to compute a value, given that the CFA is `*cfa`; or, with NULL, the CFA itself. The recipe
// borrows `code`, which is overwritten.
struct draft_recipe formula_recipe(const struct formula_machine *m, struct sum value,
				   const struct sum *cfa, struct buffer *code);
