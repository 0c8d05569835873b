// DWARF expressions, as far as unwind rules may use them. No state.
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/cursor.h"

// Every constant decodes as DW_OP_consts, and every use of a register as DW_OP_bregx.
struct operation {
	unsigned code; // a DW_OP_*
	bool has_operand;
	uint64_t operand;
	uint64_t dwarf_register;
};

// Fails the cursor at an operation that rules may not use.
struct operation expression_decode(struct cursor *code, unsigned word_size);

// A register of our own, for the rules of 32-bit Windows: how many bytes of arguments the frame has
// pushed for the call that it is in.
#define DWARF_PUSHED_ARGUMENTS 0xfffe

// The frame that an expression is about.
struct expression_frame {
	const struct arch *arch;
	bool big_endian;
	const struct registers *registers;
	uint32_t pushed_arguments;
	uint64_t load_bias; // added to the module's own addresses
	bool (*read)(void *context, uint64_t address, size_t width, uint64_t *value);
	void *context;
	size_t steps; // that evaluations have taken
};

enum evaluation {
	EVALUATED,
	EVALUATION_LACKS_MEMORY,
	EVALUATION_FAILED
};

// Takes a bounded number of steps. `pushed`, unless NULL, is the value that the stack starts with.
// Values have the size of an address, even where registers are wider.
enum evaluation expression_evaluate(struct bytes code, struct expression_frame *frame,
				    const uint64_t *pushed, uint64_t *result);

// Appends code for `register + offset`, or with `load` for the word there.
void expression_append_register(struct buffer *code, uint64_t dwarf_register, int64_t offset,
				bool load);

// These append code that acts on the top of the stack: adds to it, or loads the word there.
void expression_append_sum(struct buffer *code, int64_t addend);
void expression_append_load(struct buffer *code);

// Appends the expression in postfix words, such as "rsp+8 deref".
void expression_describe(struct buffer *text, struct bytes code, const struct arch *arch,
			 bool big_endian);
