// The host's registers, in the form that a minidump holds them. Each CPU has a block here and a
// cpu_NAME.c; the rest of the writer names none. No state.
#pragma once

#include "base/bytes.h"
#include "clients/capture/format.h"

#include <sys/procfs.h>
#include <ucontext.h>

#if defined(__x86_64__)

#define CPU_RED_ZONE 128

struct cpu_context {
	uint64_t parameter_homes[6];
	uint32_t flags, mxcsr;
	uint16_t cs, ds, es, fs, gs, ss;
	uint32_t eflags;
	uint64_t debug[6];
	uint64_t rax, rcx, rdx, rbx, sp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, pc;
	uint8_t fxsave[512];
	uint8_t unused[464];
};

#elif defined(__aarch64__)

#define CPU_RED_ZONE 0

struct cpu_context {
	uint32_t flags, cpsr;
	uint64_t x[31], sp, pc;
	uint8_t v[32][16];
	uint32_t fpcr, fpsr;
	uint8_t unused[120];
};

#else
#error "minidumps can be written on amd64 and arm64 only"
#endif

// What the kernel saved when it called a signal handler.
struct interruption {
	uint64_t pc, sp;
};

// Fills in the architecture, and what is known of the model.
void cpu_describe(struct md_system_info *info);

// From the NT_PRSTATUS and NT_PRFPREG register sets. The second may be NULL.
void cpu_context_from_regsets(struct cpu_context *context, const struct user_regs_struct *general,
			      const elf_fpregset_t *floating);

// How much of a ucontext_t the next function looks at.
#define CPU_SIGNAL_FRAME_HEAD (offsetof(ucontext_t, uc_mcontext) + 304)

// Whether the bytes found at `address` bear the marks of a signal frame that the kernel built.
bool cpu_parse_signal_frame(const ucontext_t *frame, uint64_t address, struct interruption *at);
