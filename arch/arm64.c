#include "arch/arch.h"

#include <elf.h>

enum {
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32
};

// Every layout runs from x0 to pc in order; a minidump's starts with a word of flags.
// clang-format off
#define NAMED(name, n, alias) { name, n, { n, (n) + 1, n }, alias }
#define X(n) NAMED("x" #n, n, NULL)

static const struct register_info registers[] = {
	X(0),  X(1),  X(2),  X(3),  X(4),  X(5),  X(6),  X(7),  X(8),  X(9),
	X(10), X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19),
	X(20), X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28),
	NAMED("fp", FP, "x29"), NAMED("lr", LR, "x30"), NAMED("sp", SP, NULL), NAMED("pc", PC, NULL),
};
// clang-format on

const struct arch arch_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.call_step = 4,
	.signs_return_addresses = true,
	// gcc puts the record below the locals.
	.frame_record = { .saved_fp = 0, .return_address = 8, .end = 16, .ends_frame = false },
	.sigreturn = {
		.code = "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8, #139; svc #0
		.code_size = 8,
		.registers_offset = 128 + 176 + 8, // siginfo, ucontext's head, the fault address
	},
	// Breakpad's Linux client still writes the second, older form.
	.minidump = { { .processor = 12, .size = 912 }, { .processor = 0x8003, .size = 796 } },
	.sframe_abi = { 2, 1 },
};
