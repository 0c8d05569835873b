#include "arch/families.h"

#include <elf.h>

// clang-format off
#define R(n, name) { name, n, { 6 + (n), 1 + (n), 2 + (n) }, "r" #n }

static const struct register_info registers[] = {
	R(0, "zero"), R(1, "at"),  R(2, "v0"),  R(3, "v1"),
	R(4, "a0"),   R(5, "a1"),  R(6, "a2"),  R(7, "a3"),
	R(8, "t0"),   R(9, "t1"),  R(10, "t2"), R(11, "t3"),
	R(12, "t4"),  R(13, "t5"), R(14, "t6"), R(15, "t7"),
	R(16, "s0"),  R(17, "s1"), R(18, "s2"), R(19, "s3"),
	R(20, "s4"),  R(21, "s5"), R(22, "s6"), R(23, "s7"),
	R(24, "t8"),  R(25, "t9"), R(26, "k0"), R(27, "k1"),
	R(28, "gp"),  R(29, "sp"), R(30, "fp"), R(31, "ra"),
	{ "pc", 0xffff, { 40, 39, 1 }, "epc" },
};

// SIGEMT, at 7, is MIPS's alone.
const uint8_t mips_common_signals[32] = {
	0,  1,  2,  3,  4,  5,  6,  0,  8,  9,  7,  11, 31, 13, 14, 15,
	10, 12, 17, 30, 28, 23, 29, 19, 20, 18, 21, 22, 26, 27, 24, 25,
};
// clang-format on

// li v0, SYS_sigreturn or SYS_rt_sigreturn; syscall. A frame starts with room for arguments.
static const struct trampoline trampolines[] = {
	{ CODE(4, 0x24020000 + 4119, 0x0000000c), .registers_at = 24 },
	{ CODE(4, 0x24020000 + 4193, 0x0000000c), .registers_at = 24 + 128 + 24 },
	{ MIPS_CONTEXT_START(7), .starts_context = true },
};

const struct arch arch_mips = {
	MIPS_FAMILY,
	.name = "mips",
	.aliases = NAMES("mipsel"),
	.word_size = 4,
	.register_size = 4,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 8, 8 },
	.minidump = { { .processor = 1, .size = 600, .flag = 0x40000 } },
};
