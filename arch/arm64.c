#include "arch/arch.h"

#include <elf.h>

enum {
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32,
	VG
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
	{ "vg", 46, { ABSENT, ABSENT, ABSENT }, NULL }, // sizes a frame that holds scalable vectors
};
// clang-format on

// gcc puts the record below the locals.
static const struct frame_record frame_record = { FP, .return_address = 8, .end = 16 };

static const struct trampoline trampolines[] = {
	// mov x8, #SYS_rt_sigreturn; svc #0. Then come siginfo, ucontext's head, the fault address.
	{ CODE(4, 0xd2801168, 0xd4000001), .registers_at = 128 + 176 + 8 },
	// nop or bti c; mov x0, x19; cbnz x0, setcontext; b exit
	{ CODE(4, 0xd503201f, 0xaa1303e0, 0xb5000000, 0x14000000), .code.branches = 2,
	  .starts_context = true },
	{ CODE(4, 0xd503245f, 0xaa1303e0, 0xb5000000, 0x14000000), .code.branches = 2,
	  .starts_context = true },
};

const struct arch arch_arm64 = {
	.name = "arm64",
	.aliases = NAMES("aarch64"),
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.register_size = 8,
	.has_either_order = true,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.preserved = SLOTS(19, FP),
	.call_step = 4,
	.signs_return_addresses = true,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	// The note gives a vector's length in bytes.
	.core_extra = { NT_ARM_SVE, .first_cell = 4, .first_slot = VG, .count = 1, .cell_size = 2,
			.shift = 3 },
	// Breakpad's Linux client still writes the second, older form.
	.minidump = { { .processor = 12, .size = 912, .flag = 0x400000 },
		      { .processor = 0x8003,
			.size = 796,
			.flag = 0x80000000,
			.has_wide_flags = true } },
	.sframe_abi = { 2, 1 },
};
