// Each CPU's tables. A run is { place in Linux's set, place in the context, how many registers,
// their size in the set, their size in the context }.
#include "clients/capture/cpu.h"

#include <elf.h>

#define ALL_BITS UINT32_MAX

// clang-format off

#define AMD64(cell, to, size) { 8 * (cell), to, 1, 8, size }

const struct cpu_layout cpu_amd64 = {
	.elf_machine = EM_X86_64, .word_size = 8, .red_zone = 128,
	.general = { NT_PRSTATUS, 216, .context_flags = 0x100007, {
		AMD64(17,  56, 2), AMD64(23,  58, 2), AMD64(24,  60, 2), // cs, ds, es
		AMD64(25,  62, 2), AMD64(26,  64, 2), AMD64(20,  66, 2), // fs, gs, ss
		AMD64(18,  68, 4),                                       // eflags
		{ 8 * 10, 120, 3, 8, 8 },                                // rax, rcx, rdx
		AMD64( 5, 144, 8), AMD64(19, 152, 8), AMD64( 4, 160, 8), // rbx, rsp, rbp
		{ 8 * 13, 168, 2, 8, 8 },                                // rsi, rdi
		AMD64( 9, 184, 8), AMD64( 8, 192, 8), AMD64( 7, 200, 8), // r8 to r10
		AMD64( 6, 208, 8), AMD64( 3, 216, 8), AMD64( 2, 224, 8), // r11 to r13
		AMD64( 1, 232, 8), AMD64( 0, 240, 8), AMD64(16, 248, 8), // r14, r15, rip
	} },
	.floating = { NT_FPREGSET, 512, .context_flags = 0x100008, {
		{ 24,  52,  1, 4, 4 }, // mxcsr
		{  0, 256, 64, 8, 8 }, // all that fxsave stores
	} },
	.pc_at = 8 * 16, .sp_at = 8 * 19, .thread_pointer_at = 8 * 21,
	.architecture = 9, .context_size = 1232, .flags_at = 48, .flags_size = 4,
	// It has the user's code segment, and points at the floating-point state.
	.signal_frames = { { .size = 232, .pc_at = 168, .sp_at = 160, .register_size = 8,
			     .stack_size_at = 32, .trailer_at = 224,
			     .marks = { { 184, 0xffff, 0x33 } } } },
};

#define X86(cell, to) { 4 * (cell), to, 1, 4, 4 }
// The user's ds, cs and ss are 0x2b, 0x23 and 0x2b under a 64-bit kernel, and otherwise 0x50 more.
#define X86_SIGCONTEXT(at) \
	.size = (at) + 76, .pc_at = (at) + 56, .sp_at = (at) + 28, .register_size = 4, \
	.marks = { { (at) + 12, 0xffaf, 0x2b }, { (at) + 60, 0xffaf, 0x23 }, \
		   { (at) + 72, 0xffaf, 0x2b } }

const struct cpu_layout cpu_x86 = {
	.elf_machine = EM_386, .word_size = 4,
	.general = { NT_PRSTATUS, 68, .context_flags = 0x10007, {
		X86(10, 140), X86(9, 144), X86(8, 148), X86(7, 152), // gs, fs, es, ds
		X86( 4, 156), X86(3, 160), X86(0, 164), X86(2, 168), // edi, esi, ebx, edx
		X86( 1, 172), X86(6, 176), X86(5, 180),              // ecx, eax, ebp
		{ 4 * 12, 184, 5, 4, 4 },                            // eip, cs, eflags, esp, ss
	} },
	.floating = { NT_FPREGSET, 108, .context_flags = 0x10008, {
		{ 0, 28, 27, 4, 4 }, // all that fsave stores
	} },
	.pc_at = 4 * 12, .sp_at = 4 * 15,
	.architecture = 0, .context_size = 716, .flags_size = 4,
	.signal_frames = { { X86_SIGCONTEXT(20), .stack_size_at = 16 }, { X86_SIGCONTEXT(0) } },
};

const struct cpu_layout cpu_arm64 = {
	.elf_machine = EM_AARCH64, .word_size = 8,
	.general = { NT_PRSTATUS, 272, .context_flags = 0x400003, {
		{   0, 8, 33, 8, 8 }, // x0 to x30, sp, pc
		{ 264, 4,  1, 8, 4 }, // pstate
	} },
	.floating = { NT_FPREGSET, 528, .context_flags = 0x400004, {
		{   0, 272, 64, 8, 8 }, // v0 to v31
		{ 516, 784,  1, 4, 4 }, // fpcr
		{ 512, 788,  1, 4, 4 }, // fpsr
	} },
	.pc_at = 256, .sp_at = 248,
	.architecture = 12, .context_size = 912, .flags_size = 4,
	// The first record after the general registers is that of the vector ones: magic, size.
	.signal_frames = { { .size = 472, .pc_at = 440, .sp_at = 432, .register_size = 8,
			     .stack_size_at = 32,
			     .marks = { { 464, ALL_BITS, 0x46508001 }, { 468, ALL_BITS, 528 } } } },
};

#define ARM_UCONTEXT .size = 100, .pc_at = 92, .sp_at = 84, .register_size = 4

const struct cpu_layout cpu_arm = {
	.elf_machine = EM_ARM, .word_size = 4, .kernel_stubs = 1,
	.general = { NT_PRSTATUS, 72, .context_flags = 0x40000002, {
		{ 0, 4, 17, 4, 4 }, // r0 to r15, cpsr
	} },
	.floating = { NT_ARM_VFP, 260, .context_flags = 0x40000004, {
		{ 256, 72,  1, 4, 8 }, // fpscr
		{   0, 80, 32, 8, 8 }, // d0 to d31
	} },
	.pc_at = 60, .sp_at = 52,
	.architecture = 5, .context_size = 368, .flags_size = 4,
	// Without SA_SIGINFO, a magic number stands in for the start of the ucontext.
	.signal_frames = { { ARM_UCONTEXT, .stack_size_at = 16 },
			   { ARM_UCONTEXT, .marks = { { 0, ALL_BITS, 0x5ac3c35a } } } },
};

#define MIPS_GENERAL(at, size) { \
		{ at,                 8, 32, size, 8 }, /* r0 to r31 */ \
		{ (at) + 33 * (size), 264, 1, size, 8 }, /* hi */ \
		{ (at) + 32 * (size), 272, 1, size, 8 }, /* lo */ \
		{ (at) + 34 * (size), 312, 2, size, 8 }, /* epc, badvaddr */ \
		{ (at) + 36 * (size), 328, 2, size, 4 }, /* status, cause */ \
	}
#define MIPS_FLOATING { \
		{   0, 336, 32, 8, 8 }, /* f0 to f31 */ \
		{ 256, 592,  2, 4, 4 }, /* fcsr, fir */ \
	}

const struct cpu_layout cpu_mips = {
	.elf_machine = EM_MIPS, .word_size = 4, .kernel_stubs = 1,
	.general = { NT_PRSTATUS, 180, .context_flags = 0x40002, MIPS_GENERAL(24, 4) },
	.floating = { NT_FPREGSET, 264, .context_flags = 0x40004, MIPS_FLOATING },
	.pc_at = 24 + 4 * 34, .sp_at = 24 + 4 * 29,
	.architecture = 1, .context_size = 600, .flags_size = 4,
	.signal_frames = { { .size = 280, .pc_at = 32, .sp_at = 272, .register_size = 8,
			     .stack_size_at = 12 } },
};

const struct cpu_layout cpu_mips64 = {
	.elf_machine = EM_MIPS, .word_size = 8, .kernel_stubs = 1,
	.general = { NT_PRSTATUS, 360, .context_flags = 0x80002, MIPS_GENERAL(0, 8) },
	.floating = { NT_FPREGSET, 264, .context_flags = 0x80004, MIPS_FLOATING },
	.pc_at = 8 * 34, .sp_at = 8 * 29,
	.architecture = 0x8004, .context_size = 600, .flags_size = 4,
	.signal_frames = { { .size = 624, .pc_at = 616, .sp_at = 272, .register_size = 8,
			     .stack_size_at = 24 } },
};

#define PPC(cell, to, count, size) { (cell) * (size), (to) * (size), count, size, size }
#define PPC_GENERAL(size) { \
		PPC(32,  1,  2, size), /* pc, msr */ \
		PPC( 0,  3, 32, size), /* r0 to r31 */ \
		PPC(38, 35,  1, size), PPC(37, 36, 1, size), /* cr, xer */ \
		PPC(36, 37,  1, size), PPC(35, 38, 1, size), /* lr, ctr */ \
	}
#define PPC_FLOATING(at) { \
		{   0, at,         32, 8, 8 }, /* f0 to f31 */ \
		{ 256, (at) + 260,  1, 8, 4 }, /* fpscr */ \
	}

const struct cpu_layout cpu_ppc = {
	.elf_machine = EM_PPC, .word_size = 4,
	.general = { NT_PRSTATUS, 192, .context_flags = 0x20000001, PPC_GENERAL(4) },
	.floating = { NT_FPREGSET, 264, .context_flags = 0x20000008, PPC_FLOATING(164) },
	.pc_at = 4 * 32, .sp_at = 4,
	.architecture = 3, .context_size = 1004, .flags_size = 4,
	.signal_frames = { { .size = 324, .pc_at = 320, .sp_at = 196, .register_size = 4,
			     .stack_size_at = 16 } },
};

const struct cpu_layout cpu_ppc64 = {
	.elf_machine = EM_PPC64, .word_size = 8, .red_zone = 512,
	.general = { NT_PRSTATUS, 384, .context_flags = 0x1000001, PPC_GENERAL(8) },
	.floating = { NT_FPREGSET, 264, .context_flags = 0x1000008, PPC_FLOATING(320) },
	.pc_at = 8 * 32, .sp_at = 8, .thread_pointer_at = 8 * 13,
	.architecture = 0x8002, .context_size = 1160, .flags_size = 8,
	.signal_frames = { { .size = 496, .pc_at = 488, .sp_at = 240, .register_size = 8,
			     .stack_size_at = 32 } },
};

const struct cpu_layout cpu_riscv64 = {
	.elf_machine = 243 /* EM_RISCV, which older headers lack */, .word_size = 8,
	.general = { NT_PRSTATUS, 256, .context_flags = 0x8000001, {
		{ 0, 8, 32, 8, 8 }, // pc, x1 to x31
	} },
	.floating = { NT_FPREGSET, 264, .context_flags = 0x8000002, {
		{   0, 264, 32, 8, 8 }, // f0 to f31
		{ 256, 520,  1, 4, 4 }, // fcsr
	} },
	.pc_at = 0, .sp_at = 16, .thread_pointer_at = 32,
	.architecture = 0x8006, .context_size = 528, .flags_size = 4,
	.signal_frames = { { .size = 200, .pc_at = 176, .sp_at = 192, .register_size = 8,
			     .stack_size_at = 32 } },
};

// clang-format on
