#include "arch/arch.h"

#include <elf.h>

enum {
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

const struct arch arch_amd64 = {
	.name = "amd64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.registers = registers,
	.register_count = COUNT_OF(registers),
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.link = NO_REGISTER,
	.call_step = 1,
	.frame_record = { .saved_fp = 0, .return_address = 8, .end = 16, .ends_frame = true, .may_be_copied = true },
	.sigreturn = {
		.code = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", // mov $15, %rax; syscall
		.code_size = 9,
		.registers_offset = 40, // sp is at a ucontext
	},
	.minidump = { { .processor = 9, .size = 1232 } },
	.sframe_abi = { 3 },
};
