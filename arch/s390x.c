#include "arch/arch.h"

#include <elf.h>

enum {
	FP = 11,
	LINK = 14,
	SP,
	F0,
	PC = F0 + 16
};

// Floating-point registers are here because leaf functions save the others in them.
// clang-format off
#define NAMED(n, alias) { "r" #n, n, { 2 + (n), ABSENT, 2 + (n) }, alias }
#define R(n) NAMED(n, NULL)
#define F(n, dwarf) { "f" #n, dwarf, { ABSENT, ABSENT, 27 + (n) }, NULL }

static const struct register_info registers[] = {
	R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	NAMED(11, "fp"), R(12), R(13), NAMED(14, "lr"), NAMED(15, "sp"),
	F(0, 16), F(1, 20), F(2, 17),  F(3, 21),  F(4, 18),  F(5, 22),  F(6, 19),  F(7, 23),
	F(8, 24), F(9, 28), F(10, 25), F(11, 29), F(12, 26), F(13, 30), F(14, 27), F(15, 31),
	{ "pc", 65, { 1, ABSENT, 1 }, "pswa" },
};
// clang-format on

// svc SYS_sigreturn or SYS_rt_sigreturn. Past a frame for the handler comes a sigcontext, or else
// room for this code, siginfo and a ucontext.
static const struct trampoline trampolines[] = {
	{ CODE(2, 0x0a77), .registers_at = 160 + 8, .by_pointer = true },
	{ CODE(2, 0x0aad), .registers_at = 160 + 8 + 128 + 40 },
	// basr %r14, %r7; ltgr %r8, %r8
	{ CODE(2, 0x0de7, 0xb902, 0x0088), .starts_context = true },
};

const struct arch arch_s390x = {
	.name = "s390x",
	.elf_machine = EM_S390,
	.word_size = 8,
	.register_size = 8,
	.big_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LINK,
	.preserved = SLOTS(6, 13) | SLOTS(F0 + 8, F0 + 15),
	.call_step = 2,
	.cfa_above_sp = 160,
	.back_chain_link = 112,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	.core_extra = { NT_FPREGSET, .first_cell = 1, .first_slot = F0, .count = 16,
			.cell_size = 8 },
	.sframe_abi = { 0, 4 },
};
