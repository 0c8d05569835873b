#include "arch/families.h"

#include <elf.h>

// clang-format off
#define R(n, name) { name, n, { n, 1 + (n), n }, "r" #n }

static const struct register_info registers[] = {
	R(0, "zero"), R(1, "at"),  R(2, "v0"),  R(3, "v1"),
	R(4, "a0"),   R(5, "a1"),  R(6, "a2"),  R(7, "a3"),
	R(8, "a4"),   R(9, "a5"),  R(10, "a6"), R(11, "a7"),
	R(12, "t0"),  R(13, "t1"), R(14, "t2"), R(15, "t3"),
	R(16, "s0"),  R(17, "s1"), R(18, "s2"), R(19, "s3"),
	R(20, "s4"),  R(21, "s5"), R(22, "s6"), R(23, "s7"),
	R(24, "t8"),  R(25, "t9"), R(26, "k0"), R(27, "k1"),
	R(28, "gp"),  R(29, "sp"), R(30, "fp"), R(31, "ra"),
	{ "pc", NO_DWARF_NUMBER, { 34, 39, 72 }, "epc" },
};
// clang-format on

// li v0, SYS_rt_sigreturn; syscall. Then come room for arguments, siginfo and ucontext's head.
static const struct trampoline trampolines[] = {
	{ CODE(4, 0x24020000 + 5211, 0x0000000c), .registers_at = 24 + 128 + 40 },
	{ MIPS_CONTEXT_START(6), .starts_stack = true },
};

static const struct trampoline n32_trampolines[] = {
	{ CODE(4, 0x24020000 + 6211, 0x0000000c), .registers_at = 24 + 128 + 24 },
	{ MIPS_CONTEXT_START(6), .starts_stack = true },
};

const struct arch arch_mips64 = {
	MIPS_FAMILY,
	.name = "mips64",
	.aliases = NAMES("mips64el"),
	.word_size = 8,
	.register_size = 8,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	// The second is Crashpad's, which widens the registers before pc.
	.minidump = { { .processor = 0x8004, .size = 600, .flag = 0x80000 },
		      { .processor = 0x8004,
			.size = 640,
			.flag = 0x80000,
			.has_wide_flags = true,
			.pc_cell = 42 } },
};

const struct arch arch_mips_n32 = {
	MIPS_FAMILY,
	.name = "mips64",
	.aliases = NAMES("mipsn32"),
	.elf_flags = EF_MIPS_ABI2,
	.word_size = 4,
	.register_size = 8,
	.trampolines = n32_trampolines,
	.trampoline_count = COUNT_OF(n32_trampolines),
	.cell_size = { 8, 8, 8 },
};
