#include "arch/families.h"

#include <elf.h>

enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	RIP = 16
};

// clang-format off
static const struct register_info registers[] = {
	// name, DWARF, { core, minidump, signal frame }, alias
	{ "rax",  0, { 10, 15, 13 }, NULL },
	{ "rdx",  1, { 12, 17, 12 }, NULL },
	{ "rcx",  2, { 11, 16, 14 }, NULL },
	{ "rbx",  3, {  5, 18, 11 }, NULL },
	{ "rsi",  4, { 13, 21,  9 }, NULL },
	{ "rdi",  5, { 14, 22,  8 }, NULL },
	{ "rbp",  6, {  4, 20, 10 }, "fp" },
	{ "rsp",  7, { 19, 19, 15 }, "sp" },
	{ "r8",   8, {  9, 23,  0 }, NULL },
	{ "r9",   9, {  8, 24,  1 }, NULL },
	{ "r10", 10, {  7, 25,  2 }, NULL },
	{ "r11", 11, {  6, 26,  3 }, NULL },
	{ "r12", 12, {  3, 27,  4 }, NULL },
	{ "r13", 13, {  2, 28,  5 }, NULL },
	{ "r14", 14, {  1, 29,  6 }, NULL },
	{ "r15", 15, {  0, 30,  7 }, NULL },
	{ "rip", 16, { 16, 31, 16 }, "pc" },
};
// clang-format on

static const struct frame_record frame_record = {
	RBP, .return_address = 8, .end = 16, .ends_frame = true, .may_be_copied = true,
};

// mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
#define CONTEXT_START CODE(1, 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff)

// mov $SYS_rt_sigreturn, %rax or %eax; syscall. By then sp is at a ucontext.
static const struct trampoline trampolines[] = {
	{ CODE(1, 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05), .registers_at = 40 },
	{ CODE(1, 0xb8, 15, 0, 0, 0, 0x0f, 0x05), .registers_at = 40 },
	{ CONTEXT_START, .starts_stack = true },
	// A thread's function is called, and its result handed to SYS_exit: by glibc, and by musl.
	{ CODE(1, 0xff, 0xd0, 0x48, 0x89, 0xc7, 0xb8, 60, 0, 0, 0, 0x0f, 0x05),
	  .starts_stack = true },
	{ CODE(1, 0xff, 0xd2, 0x48, 0x89, 0xc7, 0xb8, 60, 0, 0, 0, 0x0f, 0x05),
	  .starts_stack = true },
	{ CODE(1, 0x41, 0xff, 0xd1, 0x89, 0xc7, 0x31, 0xc0, 0xb0, 60, 0x0f, 0x05),
	  .starts_stack = true },
};

static const struct trampoline x32_trampolines[] = {
	{ CODE(1, 0x48, 0xc7, 0xc0, 0x01, 0x02, 0, 0x40, 0x0f, 0x05), .registers_at = 24 },
	{ CODE(1, 0xb8, 0x01, 0x02, 0, 0x40, 0x0f, 0x05), .registers_at = 24 },
	{ CONTEXT_START, .starts_stack = true },
};

// clang-format off
#define EITHER_ABI \
	.name = "amd64", \
	.elf_machine = EM_X86_64, \
	.relocations = { { R_X86_64_32, R_X86_64_64 }, { R_X86_64_PC32, R_X86_64_PC64 } }, \
	.register_size = 8, \
	.registers = registers, \
	.register_count = COUNT_OF(registers), \
	.pc = RIP, .sp = RSP, .fp = RBP, .link = NO_REGISTER, \
	.preserved = SLOT(RBX) | SLOT(RBP) | SLOTS(12, 15), \
	.call_step = 1, \
	.code_alignment = 1, \
	.read_call = x86_read_call, \
	.trace = x86_trace, \
	.skip_padding = x86_skip_padding, \
	.frame_records = &frame_record, \
	.frame_record_count = 1, \
	.cell_size = { 8, 8, 8 }
// clang-format on

const struct arch arch_amd64 = {
	EITHER_ABI,
	.aliases = NAMES("x86_64"),
	.word_size = 8,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.minidump = { { .processor = 9, .size = 1232, .flag = 0x100000, .flags_at = 48 } },
	.sframe_abi = { 3 },
};

const struct arch arch_x32 = {
	EITHER_ABI,
	.aliases = NAMES("x32"),
	.word_size = 4,
	.trampolines = x32_trampolines,
	.trampoline_count = COUNT_OF(x32_trampolines),
};
