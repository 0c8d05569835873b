// Runs machine code on paper. Registers hold terms such as "sp at entry, less 32" rather than
// numbers, which is enough to see where a function has put its caller's registers.
//
// A CPU's file says what one instruction does, in the verbs below. It need know little beyond
// control flow and how frames are made: a write that it misses matters only to a register that
// holds a term. A tracer belongs to one thread.
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum term_kind {
	TERM_UNKNOWN,
	TERM_CONSTANT,
	TERM_STACK, // sp at the function's entry, plus the number
	TERM_ENTRY, // what the slot of that number held at the entry
	TERM_SPENT, // the return address of a call that has returned: nobody has a use for it
};

struct term {
	int32_t number;
	enum term_kind kind;
};

// What is known of a frame at one instruction.
struct sketch {
	struct term value[MAX_REGISTERS];
	uint64_t saved;			 // the slots whose entry values are on the stack,
	int32_t saved_at[MAX_REGISTERS]; // and where, counted as TERM_STACK is
	uint64_t restored;		 // those of them that have been loaded again
};

// Code that was read from a wrong start, or with a wrong sketch, soon does something odd.
enum oddity {
	ORDINARY,
	ODD, // only hand-written code does this
	ABSURD,
};

enum transfer {
	TRANSFER_NONE,
	TRANSFER_CALL,
	TRANSFER_JUMP,	   // to `target`
	TRANSFER_INDIRECT, // a switch, or a tail call
	TRANSFER_RETURN,
	TRANSFER_TRAP,
};

struct tracer {
	const struct arch *arch;
	uint64_t origin;    // the address of the cursor's position 0
	uint64_t address;   // of the instruction, with its mode bit
	struct cursor code; // at the instruction; left after it, and any delay slot
	struct sketch sketch;

	// What the instruction turned out to do.
	enum transfer transfer;
	uint64_t target;
	bool may_fall_through;	  // despite a transfer
	bool may_be_skipped;	  // then nothing that it does to the sketch happens
	uint64_t data, data_size; // among the code, which it reads
	bool saves_link_again;
	enum oddity oddity;
};

// The slot that stands for the return address. Where calls push that, it starts out saved.
static inline unsigned return_slot(const struct arch *arch)
{
	return arch->link != NO_REGISTER ? arch->link : arch->pc;
}

// How far the canonical frame address lies above sp at a function's entry.
static inline int64_t cfa_at_entry(const struct arch *arch)
{
	return arch->link != NO_REGISTER ? arch->cfa_above_sp : arch->register_size;
}

struct sketch sketch_at_entry(const struct arch *arch);
// For the resolver of lazy binding, which a stub enters in its own way.
struct sketch sketch_after_lazy_stub(const struct arch *arch);

// Keeps what is true of both, and returns whether that is less than `sketch` said.
bool sketch_meet(struct sketch *sketch, const struct sketch *other, const struct arch *arch);

bool sketch_has_frame(const struct sketch *sketch, const struct arch *arch);

// The register that holds what `slot` held at the entry, itself if it can be; or NO_REGISTER.
unsigned sketch_holder(const struct sketch *sketch, const struct arch *arch, unsigned slot);

static inline bool term_is(struct term term, enum term_kind kind, int64_t number)
{
	return term.kind == kind && term.number == number;
}

// The verbs. As a source, NO_REGISTER reads as zero; as a target, it discards.

void trace_add(struct tracer *t, unsigned target, unsigned source, int64_t amount);
void trace_add_register(struct tracer *t, unsigned target, unsigned left, unsigned right, int sign);
// For constants built in pieces: (source << shift & kept) | bits.
void trace_insert(struct tracer *t, unsigned target, unsigned source, unsigned shift, uint64_t kept,
		  uint64_t bits);
void trace_entry_sp(struct tracer *t, unsigned target);
void trace_clobber(struct tracer *t, unsigned target);
// For an instruction that may or may not have written it.
void trace_doubt(struct tracer *t, unsigned target);

// These move one whole register.
void trace_store(struct tracer *t, unsigned source, unsigned base, int64_t offset);
void trace_load(struct tracer *t, unsigned target, unsigned base, int64_t offset);

// Takes the instruction if it is a call.
bool trace_call(struct tracer *t);
void trace_jump(struct tracer *t, int64_t distance, bool conditional);
void trace_jump_through(struct tracer *t, unsigned slot, bool conditional);
void trace_oddity(struct tracer *t, enum oddity oddity);

static inline void trace_set(struct tracer *t, unsigned target, int64_t constant)
{
	trace_add(t, target, NO_REGISTER, constant);
}

static inline void trace_move(struct tracer *t, bool is_load, unsigned slot, unsigned base,
			      int64_t offset)
{
	(is_load ? trace_load : trace_store)(t, slot, base, offset);
}

// Steps over the next `size` bytes if, but for the `ignored` bits, they are this instruction.
static inline bool skip_instruction(struct cursor *code, size_t size, uint32_t bits,
				    uint32_t ignored)
{
	struct cursor after = *code;
	bool matches = (cursor_uint(&after, size) & ~ignored) == bits && !after.failed;
	*code = matches ? after : *code;
	return matches;
}

// An instruction's fields, from bit `high` down to bit `low`.
static inline uint32_t field(uint64_t instruction, unsigned high, unsigned low)
{
	return (uint32_t)(instruction >> low & (SLOT(high - low + 1) - 1));
}

static inline bool bit(uint64_t instruction, unsigned number)
{
	return instruction >> number & 1;
}

static inline int64_t sign_extend(uint64_t value, unsigned width)
{
	return (int64_t)(value << (64 - width)) >> (64 - width);
}

static inline int64_t signed_field(uint64_t instruction, unsigned high, unsigned low)
{
	return sign_extend(instruction >> low, high - low + 1);
}
