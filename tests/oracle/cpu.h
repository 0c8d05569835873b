// What the oracle knows of each CPU. It shares nothing with arch/, so that a mistake there cannot
// be repeated here and pass for agreement. Everything is constant.
#pragma once

#include "base/cursor.h"

#define MAX_CORE_WORDS 48
#define NO_WORD 0xff

// A thread's registers, in the order of pr_reg in a core.
struct context {
	uint64_t word[MAX_CORE_WORDS];
	uint64_t floats[16]; // on s390x, whose leaf functions save other registers in these
};

// `count` registers that lie side by side both in a context and in a gdb stub's `g` packet.
struct gdb_run {
	uint16_t offset;
	uint8_t width, first_word, count;
};

struct instruction {
	unsigned size; // with its delay slot, if it has one
	bool is_system_call;
	uint64_t number; // of the system call
	bool may_write_floats;
};

struct cpu {
	uint16_t machine;
	uint8_t word_size, core_words;
	uint8_t pc, sp, link; // link is NO_WORD where a call pushes
	uint8_t delay_slot;   // its size, or 0
	uint8_t inline_data;  // bytes that a branch-and-link may hop over, to learn their address
	uint8_t lazy_link;    // where a lazy-binding stub puts its return address, or 0
	bool has_thumb_bit;
	bool has_short_ids; // 16-bit uid and gid in NT_PRPSINFO

	// Only for CPUs that run under qemu.
	struct gdb_run gdb[5];
	uint8_t gdb_first_float; // its number in a `p` packet; 0 if `floats` are not needed
	uint16_t clone_number;
	struct instruction (*decode)(struct cursor code, const struct context *context);
};

// NULL if there is none.
const struct cpu *cpu_find(unsigned machine, unsigned word_size);

static inline uint64_t cpu_code_address(const struct cpu *cpu, uint64_t address)
{
	return cpu->has_thumb_bit ? address & ~UINT64_C(1) : address;
}
