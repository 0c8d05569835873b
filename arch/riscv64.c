#include "arch/arch.h"

#include <elf.h>

enum {
	PC, // in the place of x0, which is always zero
	RA,
	SP,
	S0 = 8,
	S1,
	S2 = 18,
	S11 = 27,
	VLENB = 32
};

#define NOTE_RISCV_VECTOR 0x901

// clang-format off
#define NAMED(n, name, alias) { name, n, { n, 1 + (n), n }, alias }
#define X(n, name) NAMED(n, name, "x" #n)

static const struct register_info registers[] = {
	{ "pc", 0xffff, { 0, 1, 0 }, NULL },
	X(1, "ra"),  X(2, "sp"),  X(3, "gp"),   X(4, "tp"),   X(5, "t0"),  X(6, "t1"),  X(7, "t2"),
	NAMED(8, "s0", "fp"),     X(9, "s1"),   X(10, "a0"),  X(11, "a1"), X(12, "a2"), X(13, "a3"),
	X(14, "a4"), X(15, "a5"), X(16, "a6"),  X(17, "a7"),  X(18, "s2"), X(19, "s3"), X(20, "s4"),
	X(21, "s5"), X(22, "s6"), X(23, "s7"),  X(24, "s8"),  X(25, "s9"), X(26, "s10"),
	X(27, "s11"), X(28, "t3"), X(29, "t4"), X(30, "t5"),  X(31, "t6"),
	{ "vlenb", 0x1c22, { ABSENT, ABSENT, ABSENT }, NULL }, // sizes a frame that holds vectors
};
// clang-format on

static const struct frame_record frame_record = {
	S0,
	.saved_fp = -16,
	.return_address = -8,
	.ends_frame = true,
};

static const struct trampoline trampolines[] = {
	// li a7, SYS_rt_sigreturn; ecall. Then come siginfo and ucontext's head.
	{ CODE(2, 0x0893, 0x08b0, 0x0073, 0x0000), .registers_at = 128 + 176 },
	// jalr s1; mv a0, s2; beqz s2, exit
	{ CODE(2, 0x9482, 0x854a, 0x0463, 0x0009), .starts_context = true },
};

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.elf_machine = EM_RISCV,
	.word_size = 8,
	.register_size = 8,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = S0,
	.link = RA,
	.preserved = SLOTS(S0, S1) | SLOTS(S2, S11),
	.call_step = 2,
	.frame_records = &frame_record,
	.frame_record_count = 1,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 8, 8, 8 },
	.core_extra = { NOTE_RISCV_VECTOR, .first_cell = 4, .first_slot = VLENB, .count = 1,
			.cell_size = 8 },
	.minidump = { { .processor = 0x8006, .size = 528, .flag = 0x8000000 } },
};
