// What the 32-bit and 64-bit members of a family share. Private to this folder: the 32-bit one's
// file defines it.
#pragma once

#include "arch/tracer.h"

bool x86_read_call(struct cursor *code, uint64_t address, uint64_t *target);
bool mips_read_call(struct cursor *code, uint64_t address, uint64_t *target);
bool ppc_read_call(struct cursor *code, uint64_t address, uint64_t *target);
bool x86_skip_padding(struct cursor *code);
bool mips_skip_padding(struct cursor *code);
bool ppc_skip_padding(struct cursor *code);
void x86_trace(struct tracer *t);
void mips_trace(struct tracer *t);
void ppc_trace(struct tracer *t);

// clang-format off

enum { MIPS_STUB_LINK = 15, MIPS_S0, MIPS_SP = 29, MIPS_FP, MIPS_RA, MIPS_PC };

extern const uint8_t mips_common_signals[32];

#define MIPS_PC32 248 // a relocation that <elf.h> lacks

#define MIPS_FAMILY \
	.elf_machine = EM_MIPS, \
	.relocations = { { R_MIPS_32, R_MIPS_64 }, { MIPS_PC32 } }, \
	.has_either_order = true, \
	.registers = registers, \
	.register_count = COUNT_OF(registers), \
	.pc = MIPS_PC, .sp = MIPS_SP, .fp = MIPS_FP, .link = MIPS_RA, \
	.preserved = SLOTS(MIPS_S0, MIPS_S0 + 7) | SLOT(MIPS_FP), \
	.call_step = 8, /* over the delay slot */ \
	.mode_bit = 1, \
	.code_alignment = 4, \
	.read_call = mips_read_call, \
	.trace = mips_trace, \
	.skip_padding = mips_skip_padding, \
	.lazy_stub.link_in = MIPS_STUB_LINK, \
	.common_signals = mips_common_signals, \
	.signal_code_precedes_errno = true

// move gp, s1; beqz s0, over that many instructions; move a0, zero
#define MIPS_CONTEXT_START(distance) CODE(4, 0x0220e025, 0x12000000 + (distance), 0x00002025)

enum { PPC_SP = 1, PPC_FP = 31, PPC_PC, PPC_LR, PPC_CTR, PPC_REGISTER_COUNT };

extern const struct register_info ppc_registers[PPC_REGISTER_COUNT];

#define PPC_FAMILY \
	.has_either_order = true, \
	.registers = ppc_registers, \
	.register_count = PPC_REGISTER_COUNT, \
	.pc = PPC_PC, .sp = PPC_SP, .fp = PPC_FP, .link = PPC_LR, \
	.preserved = SLOTS(14, 31), \
	.dwarf_aliases = { { 108, PPC_LR }, { 109, PPC_CTR } }, \
	.call_step = 4, \
	.code_alignment = 4, \
	.read_call = ppc_read_call, \
	.trace = ppc_trace, \
	.trampolines = trampolines, \
	.trampoline_count = COUNT_OF(trampolines)

// clang-format on
