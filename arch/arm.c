#include "arch/arch.h"

#include <elf.h>

enum {
	THUMB_FP = 7,
	FP = 11,
	SP = 13,
	LR,
	PC
};

// Every layout runs from r0 to cpsr in order; a minidump's starts with a word of flags.
// clang-format off
#define NAMED(name, n, alias) { name, n, { n, (n) + 1, n }, alias }
#define R(n) NAMED("r" #n, n, NULL)

static const struct register_info registers[] = {
	R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
	NAMED("fp", FP, "r11"), R(12), NAMED("sp", SP, "r13"), NAMED("lr", LR, "r14"),
	NAMED("pc", PC, "r15"), { "cpsr", 0xffff, { 16, 17, 16 }, NULL },
};
// clang-format on

// No one layout was ever agreed on. gcc's Thumb code keeps none that can be followed.
static const struct frame_record frame_records[] = {
	{ THUMB_FP, .return_address = 4, .end = 8 },		 // clang's Thumb, and iOS
	{ FP, .return_address = 4, .end = 8 },			 // clang
	{ FP, .saved_fp = -4, .return_address = 0, .end = 4 },	 // gcc
	{ FP, .saved_fp = -12, .return_address = -4, .end = 4 }, // the old APCS
};

enum {
	PLAIN_FRAME = 20 + 12, // ucontext's head, and sigcontext's
	RT_FRAME = 128 + PLAIN_FRAME
};

// mov r7, #SYS_sigreturn or #SYS_rt_sigreturn; svc #0
static const struct trampoline trampolines[] = {
	{ CODE(2, 0xf04f, 0x0777, 0xdf00), .registers_at = PLAIN_FRAME },
	{ CODE(2, 0xf04f, 0x07ad, 0xdf00), .registers_at = RT_FRAME },
	{ CODE(2, 0x2777, 0xdf00), .registers_at = PLAIN_FRAME },
	{ CODE(2, 0x27ad, 0xdf00), .registers_at = RT_FRAME },
	{ CODE(4, 0xe3a07077, 0xef000000), .registers_at = PLAIN_FRAME },
	{ CODE(4, 0xe3a070ad, 0xef000000), .registers_at = RT_FRAME },
	// The kernel's own name the call in the old ABI's way too.
	{ CODE(4, 0xe3a07077, 0xef900077), .registers_at = PLAIN_FRAME },
	{ CODE(4, 0xe3a070ad, 0xef9000ad), .registers_at = RT_FRAME },
	// movs r0, r4; bne setcontext; b exit
	{ CODE(4, 0xe1b00004, 0x1a000000, 0xea000000), .code.branches = 2, .starts_context = true },
};

const struct arch arch_arm = {
	.name = "arm",
	.aliases = NAMES("armv7l", "armv8l", "armhf"),
	.elf_machine = EM_ARM,
	.word_size = 4,
	.register_size = 4,
	.has_either_order = true,
	.code_is_little_endian = true,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.preserved = SLOTS(4, FP),
	.call_step = 2,
	.mode_bit = 1,
	.frame_records = frame_records,
	.frame_record_count = COUNT_OF(frame_records),
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.cell_size = { 4, 4, 4 },
	.minidump = { { .processor = 5, .size = 368, .flag = 0x40000000 } },
	.has_exidx = true,
};
