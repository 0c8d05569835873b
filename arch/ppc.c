#include "arch/families.h"

#include <elf.h>

// clang-format off
#define NAMED(n, alias) { "r" #n, n, { n, 3 + (n), n }, alias }
#define R(n) NAMED(n, NULL)

const struct register_info ppc_registers[] = {
	R(0),  NAMED(1, "sp"), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	R(11), R(12), R(13), R(14), R(15), R(16), R(17), R(18), R(19), R(20),
	R(21), R(22), R(23), R(24), R(25), R(26), R(27), R(28), R(29), R(30), NAMED(31, "fp"),
	{ "srr0", 0xffff, { 32,  1, 32 }, "pc" },
	{ "lr",       65, { 36, 37, 36 }, NULL },
	{ "ctr",      66, { 35, 38, 35 }, NULL },
};
// clang-format on

// li r0, SYS_sigreturn or SYS_rt_sigreturn; sc. Past a frame for the handler comes a sigcontext,
// or else siginfo and a ucontext.
static const struct trampoline trampolines[] = {
	{ CODE(4, 0x38000077, 0x44000002), .registers_at = 64 + 28, .by_pointer = true },
	{ CODE(4, 0x380000ac, 0x44000002), .registers_at = 80 + 128 + 48, .by_pointer = true },
	// mr. r3, r31; beq exit; bl setcontext; bl exit
	{ CODE(4, 0x7fe3fb79, 0x41820008, 0x48000001, 0x48000001), .code.branches = 2,
	  .starts_context = true },
};

const struct arch arch_ppc = {
	PPC_FAMILY,
	.name = "ppc",
	.aliases = NAMES("powerpc"),
	.elf_machine = EM_PPC,
	.word_size = 4,
	.register_size = 4,
	.big_endian = true,
	.back_chain_link = 4,
	.cell_size = { 4, 4, 4 },
	.minidump = { { .processor = 3, .size = 1004, .flag = 0x20000000 } },
};
